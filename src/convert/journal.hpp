#pragma once
// What an unfinished conversion has made durable.

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/source.hpp"
#include "convert/encoder/distortion.hpp"
#include "model/default_widths.hpp"

namespace waste::convert {

struct ShardSeen {
  checkpoint::FileInfo info;
  std::uint32_t crc = 0;  ///< of what the finished steps read from it
};

struct Journal {
  std::string settings;      ///< the options that decide the bytes, as a user would give them
  std::uint32_t layout = 0;  ///< a checksum of the manifest and of where each step reads
  /// What a width that is not given meant when the work began, so that the same command resumes it in any release.
  model::Widths default_widths;
  bool plain_defaults = false;  ///< likewise: whether it began when nothing was rotated or calibrated unasked
  checkpoint::Origin origin;
  bool replaces = false;  ///< whether the work is beside a container that is still in force
  std::map<std::string, ShardSeen> shards;

  std::size_t steps_done = 0;
  /// The CRC of each finished step's output. Version 1 had none, so this is empty until such work has been checked.
  std::vector<std::uint32_t> output_crcs;
  /// Finished steps that had no checksum, and that have not been compared with their source since.
  std::set<std::size_t> unchecked;
  encoder::Distortion trunk;
  encoder::Distortion experts;
};

/// As version 2.
std::string format_journal(const Journal& journal);

/// Versions 1 and 2. Throws, naming `source`, if the text is damaged or of a later version.
Journal parse_journal(std::string_view text, std::string_view source);

}  // namespace waste::convert
