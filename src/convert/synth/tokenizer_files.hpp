#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace waste::synth {

/// File names and their contents.
using TokenizerFiles = std::map<std::string, std::string>;

/// A vocabulary in which each byte encodes as its own value. Ids from 256 up to the last 256 are filler words that no
/// text encodes as. Then come as many of the `markers` as fit.
/// Empty if `vocab` is below 256.
TokenizerFiles byte_tokenizer(std::size_t vocab, const std::vector<std::string>& markers);

/// The tokenizer and chat files of a container or checkpoint. Throws if it has no vocabulary that loads.
TokenizerFiles read_tokenizer(const std::filesystem::path& directory);

}  // namespace waste::synth
