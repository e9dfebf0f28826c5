#pragma once
// Writing a container: lay it out, fill its files in any order, then publish().

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "container/manifest.hpp"

namespace waste::container {

struct TensorSpec {
  std::string name;  ///< with the prefix, if it takes one
  std::vector<std::size_t> shape;
  kernels::TrunkFormat format = kernels::TrunkFormat::f32;
  std::size_t group = kernels::RowFormat().group;
  bool has_scale_blocks = false;  ///< as in TrunkTensor
};

struct ContainerSpec {
  std::string architecture;
  std::string prefix;
  std::shared_ptr<const Json> config;  ///< from flatten_config()

  kernels::ExpertFormat format;
  ExpertShape shape;
  std::size_t experts = 0;
  std::vector<std::size_t> moe_layers;

  std::vector<TensorSpec> trunk;  ///< in the order that trunk.bin is to have
};

/// Every offset and size, as a manifest without checksums. A pure function. It is of version 0 if WASTE can run
/// it. Throws, naming `source`, if no container can hold the model.
Manifest lay_out(const ContainerSpec& spec, std::string_view source);

}  // namespace waste::container
