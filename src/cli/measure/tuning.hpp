#pragma once
// The settings that `tune` searches, and the file that keeps them.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "support/output_file.hpp"
#include "waste/pipeline_options.hpp"

namespace waste::measure {

/// Values by the name of their flag, without its dashes. What is absent keeps its default.
using Tuning = std::map<std::string, std::size_t>;

/// `options` with the tuning's values.
PipelineOptions tuned(PipelineOptions options, const Tuning& tuning);

/// As "--io-depth 8 --threads 4".
std::string as_flags(const Tuning& tuning);

std::filesystem::path tuning_directory();
/// For that container, or any copy of it, on this machine, which is told from others by its processors and RAM.
std::filesystem::path tuning_path(const std::filesystem::path& model);
FileKind tuning_kind();

/// Throws, naming the file, if it is damaged, of a later version, or holds a value that its flag would refuse.
Tuning read_tuning(const std::filesystem::path& file);
/// `model` is only a reminder for whoever opens the file.
void write_tuning(const std::filesystem::path& file, const Tuning& tuning, const std::filesystem::path& model);

}  // namespace waste::measure
