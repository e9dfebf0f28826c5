#pragma once
// The decoder that most families share: grouped-query attention with RoPE, plain residuals, a softmax router.

#include <cstddef>
#include <functional>
#include <string_view>

#include "model/families/families.hpp"
#include "model/grouped_attention.hpp"

namespace waste::model {

struct StandardDecoder {
  /// Reads the attention keys and refuses variants that are not implemented.
  StandardDecoder(const Config& config, const Model& model);

  /// Sets the experts' count, top-k and shape; the family adds their sources.
  static void describe_experts(const Config& config, std::string_view intermediate_key, Model& model);

  void assemble(const Config& config, Model& model) const;

  GroupedAttentionShape attention;
  std::string_view router_name;  ///< within a layer; empty if every expert is chosen
  bool renormalise = false;
  std::function<bool(std::size_t layer)> is_dense;  ///< optional
};

}  // namespace waste::model
