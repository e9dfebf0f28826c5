#include "text/token_table.hpp"

#include <algorithm>
#include <bit>
#include <functional>

namespace waste::text {

void TokenTable::set(std::size_t id, std::string_view bytes) {
  if (id >= extents_.size()) extents_.resize(id + 1);
  extents_[id] = {static_cast<std::uint32_t>(buffer_.size()), static_cast<std::uint32_t>(bytes.size())};
  buffer_ += bytes;
  longest_bytes_ = std::max(longest_bytes_, bytes.size());
}

void TokenTable::index() {
  slots_.assign(std::bit_ceil(size() + size() / 2 + 1), -1);
  for (std::size_t id = 0; id < size(); ++id) {
    if (!bytes(id).empty()) slots_[slot_of(bytes(id))] = static_cast<Token>(id);
  }
}

void TokenTable::shrink() {
  buffer_.shrink_to_fit();
  extents_.shrink_to_fit();
}

std::optional<Token> TokenTable::find(std::string_view bytes) const {
  const Token token = slots_[slot_of(bytes)];
  return token < 0 ? std::nullopt : std::optional(token);
}

std::string_view TokenTable::bytes(std::size_t id) const {
  return id < size() ? std::string_view(buffer_.data() + extents_[id].offset, extents_[id].length) : std::string_view();
}

std::size_t TokenTable::slot_of(std::string_view key) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = std::hash<std::string_view>{}(key)&mask;
  while (slots_[slot] >= 0 && bytes(slots_[slot]) != key) slot = (slot + 1) & mask;
  return slot;
}

}  // namespace waste::text
