#include "text/spellings.hpp"

#include "text/unicode.hpp"

namespace waste::text {

void Spellings::add(std::string_view spelling, const Entry& entry) {
  by_spelling_.emplace(spelling, entry);
  tokens_.insert(entry.token);
  lengths_.insert(spelling.size());
  first_bytes_.set(static_cast<unsigned char>(spelling[0]));
  has_controls_ = has_controls_ || entry.control;
}

std::optional<Token> Spellings::find(std::string_view spelling) const {
  const auto found = by_spelling_.find(spelling);
  return found == by_spelling_.end() ? std::nullopt : std::optional(found->second.token);
}

const Spellings::Entries::value_type* Spellings::longest_at(MarkedText text) const {
  for (const std::size_t length : lengths_) {
    if (length > text.bytes.size()) continue;
    const MarkedText start = text.substr(0, length);
    const auto found = by_spelling_.find(start.bytes);
    if (found != by_spelling_.end() && (!found->second.control || start.is_markup())) return &*found;
  }
  return nullptr;
}

void Spellings::split(MarkedText text, const std::function<void(MarkedText)>& on_text,
                      const std::function<void(Token)>& on_token) const {
  std::size_t done = 0;
  std::size_t stripped_to = 0;
  for (std::size_t at = 0; at < text.bytes.size();) {
    const auto* found =
        first_bytes_[static_cast<unsigned char>(text.bytes[at])] ? longest_at(text.substr(at)) : nullptr;
    if (found == nullptr) {
      ++at;
      continue;
    }
    const auto& [spelling, entry] = *found;
    MarkedText before = text.substr(done, at > done ? at - done : 0);
    if (entry.strips_left) before = before.substr(0, before.bytes.size() - trailing_space_bytes(before.bytes));
    if (!before.bytes.empty()) on_text(before);
    on_token(entry.token);
    // As in the tokenizers library, the search goes on inside the white space that a token swallows.
    done = at += spelling.size();
    if (!entry.strips_right) continue;
    if (stripped_to < at) stripped_to = at + leading_space_bytes(text.bytes.substr(at));
    done = stripped_to;
  }
  if (done < text.bytes.size()) on_text(text.substr(done));
}

}  // namespace waste::text
