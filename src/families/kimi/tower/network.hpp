#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "container/container.hpp"
#include "families/kimi/tower/settings.hpp"
#include "io/memory.hpp"
#include "kernels/isa.hpp"
#include "kernels/rows.hpp"
#include "pipeline/executor/executor.hpp"

namespace waste::families::k3 {

/// The names of the tensors that a tower reads. Opens no file. Throws, naming `source`, if one is missing or misshapen.
std::vector<std::string> tower_tensors(const container::Manifest& manifest, const Settings& settings,
                                       std::string_view source);

/// Runs the parts over an image's patches with one part's weights in memory at a time: a tenth of K3's tower.
/// Thread-safe; `container` must outlive it.
class Network {
 public:
  /// Throws, naming the tensor, if one is missing or misshapen.
  Network(const container::Container& container, const Settings& settings);

  const Settings& settings() const { return settings_; }

  std::size_t parts() const { return settings_.blocks + 2; }
  /// What an image carries from one part to the next.
  std::size_t carried_bytes(Grid grid) const;
  /// The most memory that forward() takes, with that.
  std::uint64_t working_bytes(Grid grid, kernels::Isa isa, std::size_t workers) const;
  /// Runs one part on `carried`. Only the first reads the patches' values, and the last fills a row of `out` for each
  /// tile.
  void forward(std::size_t index, const Patches& patches, const io::Memory& carried, kernels::Isa isa,
               pipeline::Executor& executor, kernels::Rows out) const;

 private:
  struct Layout;
  Layout lay_out(Grid grid, kernels::Isa isa) const;
  template <class Visit>
  void for_each_part(const Visit& visit) const;

  const container::Container& container_;
  Settings settings_;
};

}  // namespace waste::families::k3
