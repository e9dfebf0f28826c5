#pragma once
// The families' chat formats. A vocabulary and its template choose one, not a model_type: fine-tunes change the format.
// Each throws ErrorCode::unsupported if the vocabulary lacks its control tokens.

#include <ctime>
#include <filesystem>
#include <memory>
#include <optional>

#include "chat/turn_format.hpp"

namespace waste::chat {

/// The container's format: a chat.json that is not stock, K3's, its template, or Kimi-Linear's, in that order. Throws
/// ErrorCode::unsupported, with the reason, if it has none that can be used, and other codes for a damaged file.
/// A template that asks the time is told `now`, or else the local time.
std::unique_ptr<const Format> load_format(const std::filesystem::path& container, const text::Vocabulary& vocabulary,
                                          std::optional<std::tm> now = {});

/// K3's markup for images. Empty if the vocabulary lacks its control tokens.
ImageMarkup media_block_markup(const text::Vocabulary& vocabulary);

/// Kimi K3's.
std::unique_ptr<Format> make_xtml_format(const text::Vocabulary& vocabulary, ImageMarkup image_markup = {});
std::unique_ptr<ReplyParser> make_xtml_parser(const text::Vocabulary& vocabulary, bool thinking);
grammar::Constraint xtml_constraint(const text::Vocabulary& vocabulary, const Demands& demands, bool thinking);
std::unique_ptr<Format> make_kimi_linear_format(const text::Vocabulary& vocabulary);
/// The chat.json that describes the plain turns of each. The full formats serve in their place.
TurnMarkup stock_k3_markup();
TurnMarkup stock_kimi_linear_markup();

}  // namespace waste::chat
