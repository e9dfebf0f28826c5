#pragma once
// The safetensors header and the index of a sharded checkpoint. Both parsers take any bytes.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/sizes.hpp"

namespace waste::checkpoint {

/// K3 has headers of under 1 MiB, and an index of about 60 MB that names 497,220 tensors in 96 shards.
inline constexpr std::uint64_t max_header_bytes = 32 * mib;
inline constexpr std::uint64_t max_index_bytes = 192 * mib;
inline constexpr std::size_t max_tensors = 1'500'000;

struct Tensor {
  std::string dtype;  ///< as the header spells it
  std::vector<std::size_t> shape;
  std::uint64_t offset = 0;  ///< from the start of the file
  std::uint64_t bytes = 0;
  std::size_t shard = 0;  ///< its place in Checkpoint::shards()

  std::uint64_t elements() const;
};

using Tensors = std::map<std::string, Tensor, std::less<>>;

/// 0 for a type that cannot be converted.
std::size_t element_bytes(std::string_view dtype);

/// How far a shard's header reaches, its length field included. `start` is the file's first 8 bytes or more.
std::uint64_t header_bytes(std::string_view start, std::uint64_t file_bytes, std::string_view file);

/// The tensors of a shard that begins with `start`, each checked to lie inside its `file_bytes`. Throws, naming `file`.
Tensors parse_header(std::string_view start, std::uint64_t file_bytes, std::string_view file);

/// The names of the tensors in each shard, by the shard's file name, which cannot point outside the directory.
std::map<std::string, std::vector<std::string>> parse_index(std::string_view text, std::string_view file);

/// A name from a file, cut short and with control characters replaced, for a one-line message.
std::string printable(std::string_view name, std::size_t longest = 200);

}  // namespace waste::checkpoint
