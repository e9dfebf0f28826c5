#pragma once
// What the figures of macOS mean for the engine. It makes no system call, so it is tested on every system.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace waste::io::macos {

/// One of hw.perflevelN, which are numbered from the fastest.
struct CoreKind {
  std::string name;
  std::size_t cores = 0;
};

/// An efficiency core is several times slower than the others, and would hold them up. The level's number does not
/// tell: M5 Pro and Max have "Super" cores at level 0, and twice as many "Performance" ones at level 1.
inline std::size_t fast_cores(std::span<const CoreKind> kinds) {
  std::size_t cores = 0;
  for (const CoreKind& kind : kinds) {
    if (cores == 0 || (!kind.name.empty() && kind.name != "Efficiency")) cores += kind.cores;
  }
  return cores;
}

/// The values of DISPATCH_MEMORYPRESSURE_*, in which kern.memorystatus_vm_pressure_level is given.
enum class Pressure { unknown = 0, normal = 1, warning = 2, critical = 4 };

/// As memory_pressure() gives it. macOS warns once half of the memory that it can page holds compressed pages.
inline std::optional<double> stalled_share(Pressure pressure) {
  if (pressure == Pressure::unknown) return std::nullopt;
  if (pressure == Pressure::normal) return 0;
  return pressure == Pressure::warning ? 0.5 : 1;
}

struct MemoryFigures {
  std::uint64_t free_bytes = 0;
  std::uint64_t file_bytes = 0;
  std::uint64_t speculative_bytes = 0;  ///< read ahead, and counted in both of those
  std::uint64_t purgeable_bytes = 0;
  std::uint64_t own_compressed_bytes = 0;  ///< of this process, swapped or not
  Pressure pressure = Pressure::normal;
};

/// macOS compresses programs' pages long before it has dropped all the files that it caches. What it has taken from
/// this process must come back before there is room for more, and under critical pressure the files left are in use.
inline std::uint64_t available_bytes(const MemoryFigures& memory) {
  const std::uint64_t droppable = memory.pressure == Pressure::critical ? 0 : memory.file_bytes;
  const std::uint64_t spare = memory.free_bytes + memory.purgeable_bytes + droppable;
  return spare - std::min(spare, memory.speculative_bytes + memory.own_compressed_bytes);
}

}  // namespace waste::io::macos
