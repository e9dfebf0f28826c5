#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "container/container.hpp"
#include "text/vocabulary.hpp"

namespace waste::engine {

/// Every token below `vocab` that ends a reply: the text model's own, `configured`, and those of an outer config,
/// generation_config.json and the tokenizer's files. `vocabulary` may be null.
std::vector<Token> find_end_tokens(const container::Container& container, std::span<const std::size_t> configured,
                                   std::size_t vocab, const text::Vocabulary* vocabulary);

}  // namespace waste::engine
