#include "jinja/text.hpp"

#include <algorithm>

namespace waste::jinja {

Origin TextView::origin() const {
  return origins.find(static_cast<char>(Origin::client)) == std::string_view::npos ? Origin::trusted : Origin::client;
}

std::vector<Span> Text::spans() const {
  std::vector<Span> runs;
  const TextView whole = view();
  for (std::size_t at = 0; at < whole.size();) {
    const std::size_t end = std::min(origins_.find_first_not_of(origins_[at], at), whole.size());
    runs.push_back({whole.bytes.substr(at, end - at), whole.origin_at(at)});
    at = end;
  }
  return runs;
}

void Text::append(std::string_view bytes, Origin origin) {
  origins_.append(bytes.size(), static_cast<char>(origin));
  bytes_.append(bytes);
}

void Text::append(TextView text) {
  bytes_.append(text.bytes);
  origins_.append(text.origins);
}

}  // namespace waste::jinja
