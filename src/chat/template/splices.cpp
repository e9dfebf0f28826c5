#include "chat/template/splices.hpp"

#include <algorithm>
#include <utility>

namespace waste::chat {

std::string Splices::add(std::string_view markup) {
  if (markup.empty()) return {};
  const auto index = std::ranges::find(markup_, markup) - markup_.begin();
  if (index == std::ssize(markup_)) markup_.emplace_back(markup);
  return key_ + static_cast<char>('a' + index);
}

Splices::Found Splices::take(std::string_view& text) const {
  const std::size_t at = markup_.empty() ? std::string_view::npos : text.find(key_);
  if (at == std::string_view::npos || at + key_.size() == text.size()) return {std::exchange(text, {}), {}};
  const auto index = static_cast<std::size_t>(text[at + key_.size()] - 'a');
  const std::string_view before = std::exchange(text, text.substr(at + key_.size() + 1)).substr(0, at);
  return {before, index < markup_.size() ? std::string_view(markup_[index]) : std::string_view()};
}

}  // namespace waste::chat
