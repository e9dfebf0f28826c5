#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "convert/convert.hpp"
#include "support/checksum.hpp"
#include "tests/checkpoint/fixtures/fake_checkpoint.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::test {

/// The size and CRC of everything under a directory, by name.
inline std::map<std::string, std::string> snapshot(const std::filesystem::path& directory) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    const std::string bytes = entry.is_directory() ? "" : read_bytes(entry.path());
    files[entry.path().lexically_relative(directory).string()] =
        std::to_string(bytes.size()) + ":" + std::to_string(crc32(std::as_bytes(std::span(bytes))));
  }
  return files;
}

inline void flip_bit(const std::filesystem::path& file, std::size_t at) {
  std::string bytes = read_bytes(file);
  bytes.at(at) ^= 1;
  write_bytes(file, bytes);
}

/// A checkpoint on disk, and options that convert it quickly and in many steps.
struct Conversion {
  explicit Conversion(const FakeCheckpoint& checkpoint) {
    checkpoint.write(source);
    options.source = source.string();
    options.output = output;
    options.format = kernels::ExpertFormat::nibble(2);
    options.trunk_bits = 4;
    options.recipe = encoder::Recipe::greedy;
    options.step_weights = 20000;
    options.threads = 1;
  }

  convert::Report run() const { return convert::convert(options); }

  /// Runs until four fifths of the experts are done, which is inside the second layer.
  void stop_part_way() const {
    std::stop_source stop;
    convert::Options stopping = options;
    stopping.stop = stop.get_token();
    stopping.on_progress = [&](convert::Phase phase, std::uint64_t done, std::uint64_t total) {
      if (phase == convert::Phase::experts && done > total * 4 / 5) stop.request_stop();
    };
    REQUIRE_THROWS_WITH(convert::convert(stopping), mentions("stopped"));
  }

  /// The files of an undisturbed run with these options.
  std::map<std::string, std::string> expected() const {
    const TempDir elsewhere;
    convert::Options plain = options;
    plain.output = elsewhere.path();
    plain.reclaim = false;
    convert::convert(plain);
    return snapshot(plain.output);
  }

  TempDir root;
  std::filesystem::path source = root / "source é";
  std::filesystem::path output = root / "out put.waste";
  convert::Options options;
};

}  // namespace waste::test
