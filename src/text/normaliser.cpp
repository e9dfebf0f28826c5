#include "text/normaliser.hpp"

#include <algorithm>

#include "text/unicode.hpp"

namespace waste::text {
namespace {

Normaliser::Result apply_step(const Normaliser::Step& step, MarkedText text) {
  using Kind = Normaliser::Step::Kind;
  if (step.kind == Kind::nfc) return {to_nfc(text.bytes)};
  Normaliser::Result result;
  const bool marked = !text.marks.empty();
  const auto keep = [&](MarkedText part) {
    result.bytes += part.bytes;
    result.marks += part.marks;
  };
  const auto insert = [&](MarkedText cause) {
    result.bytes += step.content;
    if (marked) result.marks.append(step.content.size(), cause.is_markup() ? MarkedText::markup : MarkedText::plain);
  };
  if (step.kind == Kind::prepend) {
    if (!text.bytes.empty()) insert(text.substr(0, 1));
  } else {
    for (std::size_t at = 0; (at = text.bytes.find(step.sought)) != std::string_view::npos;) {
      keep(text.substr(0, at));
      insert(text.substr(at, step.sought.size()));
      text = text.substr(at + step.sought.size());
    }
  }
  keep(text);
  return result;
}

}  // namespace

Normaliser::Result Normaliser::apply(MarkedText text) const {
  if (steps.empty()) return {std::string(text.bytes), std::string(text.marks)};
  Result result;
  for (const Step& step : steps) {
    result = apply_step(step, text);
    text = {result.bytes, result.marks};
  }
  return result;
}

bool Normaliser::composes() const { return std::ranges::find(steps, Step::Kind::nfc, &Step::kind) != steps.end(); }

}  // namespace waste::text
