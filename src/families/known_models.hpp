#pragma once
// The releases that have a short name, with enough of their shapes to be planned without a network.

#include <cstddef>
#include <span>
#include <string_view>

#include "support/json.hpp"

namespace waste::families {

struct KnownModel {
  struct Sizes {
    std::size_t layers, hidden, vocab, trained_context, heads, key_heads, experts, top_k, expert_inner;
  };

  std::string_view name;        ///< in lower case
  std::string_view repository;  ///< OWNER/NAME on the hub; no two share a NAME
  std::string_view model_type;
  Sizes sizes;
  /// Further members of its config: those that change a size and are not the family's default, and its stored type.
  std::string_view particulars;
  /// Whether tools/quickstart has ever converted it straight into the default store.
  bool in_quickstart = false;

  /// A config that gives the release's sizes and plan, though not its mathematics.
  Json shapes() const;
};

/// By ascending number of parameters.
std::span<const KnownModel> known_models();

}  // namespace waste::families
