#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "container/container.hpp"
#include "io/file.hpp"
#include "io/memory.hpp"
#include "model/trunk/binding.hpp"
#include "pipeline/executor/executor.hpp"
#include "support/sizes.hpp"

namespace waste::model {

/// The most that one read of the trunk takes.
inline constexpr std::size_t trunk_read_bytes = 4 * mib;

/// Told of bytes done and their total, between reads; may throw to stop.
using LoadProgress = pipeline::FunctionRef<void(std::uint64_t, std::uint64_t)>;

/// The memory that a section of a tensor takes once loaded.
inline std::uint64_t loaded_size(std::uint64_t bytes) { return round_up(bytes, 64); }
/// What load_trunk() takes: every vector, and the scales and codes that are resident.
std::uint64_t loaded_bytes(const TrunkBinding& trunk);

/// Reads those, checks the tensors that are then whole in memory, and points the weights into the result.
[[nodiscard]] io::Memory load_trunk(const TrunkBinding& trunk, const container::Container& container,
                                    const io::File& file, pipeline::Executor& executor, LoadProgress progress = {});

/// Fills `out` with the values that `vector` is to have, given its tensor.
void decode_vector(const kernels::TrunkMatrix& stored, const Vector& vector, std::span<float> out);

void dequantise(const kernels::TrunkMatrix& matrix, std::span<float> out);

}  // namespace waste::model
