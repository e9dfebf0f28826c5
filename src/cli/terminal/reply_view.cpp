#include "cli/terminal/reply_view.hpp"

#include <fmt/format.h>

#include "support/strings.hpp"

namespace waste::cli {

ReplyView::ReplyView(Console& console, bool wrap)
    : console_(console), wrap_(wrap), text_(wrap ? console.output_columns() : 0) {}

void ReplyView::show(std::string_view reasoning, std::string_view text) {
  if (!reasoning.empty()) show_reasoning(reasoning);
  if (text.empty()) return;
  end_reasoning();
  console_.print(text_.feed(text));
}

void ReplyView::finish() {
  end_reasoning();
  console_.print(text_.finish());
}

void ReplyView::show_reasoning(std::string_view reasoning) {
  unshown_reasoning_ += reasoning;
  if (console_.aside_columns() == 0) {
    if (reasoning.find('\n') != std::string_view::npos) end_reasoning();
    return;
  }
  const std::size_t end = unshown_reasoning_.find_last_not_of(ascii_whitespace) + 1;
  if (end == 0) return;
  std::string_view ready(unshown_reasoning_.data(), end);
  if (!reasoning_) {
    reasoning_.emplace(wrap_ ? console_.aside_columns() : 0);
    console_.aside("Thinking...\n");
    ready = trim(ready);
  }
  console_.aside(reasoning_->feed(ready));
  unshown_reasoning_.erase(0, end);
}

void ReplyView::end_reasoning() {
  if (reasoning_) {
    console_.aside(reasoning_->finish() + "\n...done thinking.\n\n");
  } else if (!trim(unshown_reasoning_).empty()) {
    console_.report(fmt::format("[reasoning: {}]", trim(unshown_reasoning_)));
  }
  reasoning_.reset();
  unshown_reasoning_.clear();
}

}  // namespace waste::cli
