#pragma once

#include <memory>
#include <optional>
#include <string>

#include "chat/format.hpp"
#include "container/manifest.hpp"
#include "grammar/matcher.hpp"
#include "text/vocabulary.hpp"

namespace waste {

/// What a Tokenizer is made of.
struct TokenizerParts {
  explicit TokenizerParts(const std::filesystem::path& model);

  /// Throws why_no_format if there is none.
  const chat::Format& usable_format() const;

  text::Vocabulary vocabulary;
  std::size_t ids;                             ///< that the model has, which may be more or fewer than its tokens
  std::unique_ptr<const chat::Format> format;  ///< may be null
  std::string why_no_format;
  chat::ImageMarkup image_markup;  ///< may be empty
  grammar::Compiler grammars{vocabulary};

 private:
  TokenizerParts(const std::filesystem::path& model, const std::optional<container::Manifest>& manifest);
};

}  // namespace waste
