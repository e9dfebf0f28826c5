#include "text/spellings.hpp"

namespace waste::text {

void Spellings::add(std::string_view spelling, Token token) {
  by_spelling_.emplace(spelling, token);
  tokens_.insert(token);
  lengths_.insert(spelling.size());
  first_bytes_.set(static_cast<unsigned char>(spelling[0]));
}

std::optional<Token> Spellings::find(std::string_view spelling) const {
  const auto found = by_spelling_.find(spelling);
  return found == by_spelling_.end() ? std::nullopt : std::optional(found->second);
}

void Spellings::split(std::string_view text, const std::function<void(std::string_view)>& on_text,
                      const std::function<void(Token)>& on_token) const {
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at < done || !first_bytes_[static_cast<unsigned char>(text[at])]) continue;
    for (const std::size_t length : lengths_) {
      const auto token = length <= text.size() - at ? find(text.substr(at, length)) : std::nullopt;
      if (!token) continue;
      if (at > done) on_text(text.substr(done, at - done));
      on_token(*token);
      done = at + length;
      break;
    }
  }
  if (done < text.size()) on_text(text.substr(done));
}

}  // namespace waste::text
