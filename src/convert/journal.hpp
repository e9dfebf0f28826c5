#pragma once
// What an unfinished conversion has made durable.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "checkpoint/source.hpp"
#include "convert/encoder/distortion.hpp"

namespace waste::convert {

struct ShardSeen {
  checkpoint::FileInfo info;
  std::uint32_t crc = 0;  ///< of what the finished steps read from it
};

struct Journal {
  std::string settings;      ///< the options that decide the bytes, as a user would give them
  std::uint32_t layout = 0;  ///< a checksum of the manifest and of where each step reads
  std::map<std::string, ShardSeen> shards;

  std::size_t steps_done = 0;
  encoder::Distortion trunk;
  encoder::Distortion experts;
};

std::string format_journal(const Journal& journal);

/// Throws, naming `source`, if the text is damaged or of another version.
Journal parse_journal(std::string_view text, std::string_view source);

}  // namespace waste::convert
