#pragma once
// A layer's block of codebooks.bin. Its values are [matrix kind][stage][entry][vec_dim].

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "container/record.hpp"

namespace waste::container {

/// Size of one codebook with its header.
std::size_t codebook_bytes(const kernels::ExpertFormat& format);
/// Size of a layer's block; 0 for mxfp4.
std::size_t codebook_block_bytes(const kernels::ExpertFormat& format);
std::uint64_t codebook_block_offset(const kernels::ExpertFormat& format, const Bank& bank);

/// Rounds the values to f16.
std::vector<std::byte> encode_codebooks(const kernels::ExpertFormat& format, const Bank& bank,
                                        std::span<const float> values);

/// Throws, naming `source` and the layer, on a wrong size, header or checksum, or a value that is not finite.
std::vector<float> decode_codebooks(const kernels::ExpertFormat& format, const Bank& bank,
                                    std::span<const std::byte> block, std::string_view source);

/// The same, of the block in a file.
std::vector<float> read_codebook_block(const kernels::ExpertFormat& format, const Bank& bank,
                                       const std::filesystem::path& path);

}  // namespace waste::container
