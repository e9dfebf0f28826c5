#ifndef _WIN32

#include "cli/terminal/line_editor.hpp"

#include <histedit.h>

#include <array>
#include <cstdio>
#include <cwchar>
#include <new>
#include <string_view>
#include <utility>

#include "cli/terminal/typed_text.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

// What keys are passed to libedit as. The last two are characters that it has no use for.
constexpr wchar_t send_key = L'\r';
constexpr wchar_t insert_key = L'\n';
constexpr wchar_t line_up_key = L'\x1e';
constexpr wchar_t line_down_key = L'\x1f';
constexpr wchar_t older_key = L'\x10';  // Ctrl-P
constexpr wchar_t newer_key = L'\x0e';  // Ctrl-N

constexpr std::array<std::pair<const char*, const char*>, 13> key_bindings{{{"^M", "ed-newline"},
                                                                            {"^J", "insert-text"},
                                                                            {"^^", "ed-prev-line"},
                                                                            {"^_", "ed-next-line"},
                                                                            {"^P", "ed-prev-history"},
                                                                            {"^N", "ed-next-history"},
                                                                            {"^I", "insert-tab"},
                                                                            {"^C", "em-kill-line"},
                                                                            {"^R", "em-inc-search-prev"},
                                                                            {"^W", "ed-delete-prev-word"},
                                                                            {"\\e[3~", "ed-delete-next-char"},
                                                                            {"\\e[1;5C", "em-next-word"},
                                                                            {"\\e[1;5D", "ed-prev-word"}}};

wchar_t wide_character(std::string_view character) {
  wchar_t wide = L'?';
  std::mbstate_t state{};
  std::mbrtowc(&wide, character.data(), character.size(), &state);
  return wide;
}

unsigned char insert_into(EditLine* editor, const char* text) {
  el_insertstr(editor, text);
  return CC_REFRESH;
}

}  // namespace

struct LineEditor::Library {
  std::unique_ptr<History, void (*)(History*)> entries{history_init(), history_end};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor{el_init("waste-pipe", stdin, stdout, stderr), el_end};
};

LineEditor::LineEditor() {
  library_ = std::make_unique<Library>();
  EditLine* const editor = library_->editor.get();
  if (editor == nullptr || !library_->entries) throw std::bad_alloc();

  constexpr int entries_remembered = 1000;
  HistEvent event{};
  history(library_->entries.get(), &event, H_SETSIZE, entries_remembered);
  history(library_->entries.get(), &event, H_SETUNIQUE, 1);
  el_set(editor, EL_CLIENTDATA, this);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_HIST, history, library_->entries.get());
  el_set(editor, EL_PROMPT, +[](EditLine* e) { return of(e).prompt_.data(); });
  el_wset(editor, EL_GETCFN, &LineEditor::read_key);
  el_source(editor, nullptr);

  el_wset(
      editor, EL_ADDFN, L"insert-text", L"Insert a paste or a line break",
      +[](EditLine* e, wint_t) { return insert_into(e, std::exchange(of(e).to_insert_, {}).c_str()); });
  el_wset(editor, EL_ADDFN, L"insert-tab", L"Insert a tab", +[](EditLine* e, wint_t) { return insert_into(e, "\t"); });
  for (const auto& [key, action] : key_bindings) el_set(editor, EL_BIND, key, action, nullptr);

  // While editing (-d), Ctrl-C is a key that clears the entry. As a signal it could arrive between two reads.
  el_set(editor, EL_SETTY, "-d", "intr=", nullptr);
  el_set(editor, EL_SETTY, "-d", "-icrnl", "-inlcr", nullptr);
  el_set(editor, EL_SETTY, "-x", "-icrnl", "-icanon", "-echo", "-iexten", nullptr);
}

LineEditor::~LineEditor() = default;

std::optional<LineEditor::Entry> LineEditor::edit(std::string prompt, const SizeCheck& check_size) {
  EditLine* const editor = library_->editor.get();
  prompt_ = std::move(prompt);
  check_size_ = &check_size;
  began_with_paste_ = false;
  keyboard_.forget_invalid();
  io::TerminalMode::resumed();
  if (io::TerminalMode::resized()) el_resize(editor);
  el_set(editor, EL_PREP_TERM, 1);  // or a Ctrl-C typed as the prompt appears would be a signal

  int count = 0;
  const char* typed = el_gets(editor, &count);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (typed == nullptr) return std::nullopt;
  Entry entry{typed, began_with_paste_};
  if (entry.text.ends_with('\n')) entry.text.pop_back();
  if (keyboard_.saw_invalid() && entry.text.find("\uFFFD") != std::string::npos) {
    fail(ErrorCode::invalid_argument, "the line has bytes that are not valid UTF-8; set the terminal to UTF-8");
  }
  return entry;
}

void LineEditor::remember(const std::string& entry) {
  HistEvent event{};
  history(library_->entries.get(), &event, H_ENTER, entry.c_str());
}

LineEditor& LineEditor::of(EditLine* editor) {
  void* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<LineEditor*>(self);
}

int LineEditor::read_key(EditLine* editor, wchar_t* key) {
  LineEditor& self = of(editor);
  try {
    const std::optional<wchar_t> translated = self.translate_key();
    *key = translated.value_or(L'\0');
    return translated ? 1 : 0;
  } catch (...) {  // which must not pass through C
    self.failure_ = std::current_exception();
    *key = send_key;
    return 1;
  }
}

std::optional<wchar_t> LineEditor::translate_key() {
  EditLine* const editor = library_->editor.get();
  const LineInfoW& line = *el_wline(editor);
  while (true) {
    if (io::TerminalMode::resumed()) el_set(editor, EL_REFRESH);
    if (io::TerminalMode::resized()) {
      // libedit then forgets the entry's rows until it next draws them, and the reply would be written over them.
      el_resize(editor);
      if (line.lastchar != line.buffer) return insert("");
    }
    Key key = keyboard_.next(*check_size_);
    if (line.lastchar == line.buffer) began_with_paste_ = key.kind == Key::Kind::paste;
    switch (key.kind) {
      case Key::Kind::character:
        return wide_character(key.text);
      case Key::Kind::enter:
        return on_enter();
      case Key::Kind::line_break:
        return insert("\n");
      case Key::Kind::paste:
        return insert(std::move(key.text));
      case Key::Kind::up:
        return std::wmemchr(line.buffer, L'\n', line.cursor - line.buffer) != nullptr ? line_up_key : older_key;
      case Key::Kind::down:
        return std::wmemchr(line.cursor, L'\n', line.lastchar - line.cursor) != nullptr ? line_down_key : newer_key;
      case Key::Kind::end:
        return std::nullopt;
      case Key::Kind::none:
        break;
    }
  }
}

wchar_t LineEditor::on_enter() {
  const LineInfo& line = *el_line(library_->editor.get());
  const std::string text(line.buffer, line.lastchar);
  const bool in_block = !began_with_paste_ && QuotedBlock(text).is_open();
  if (in_block || command_word(text).empty()) {
    if (std::optional<std::string> pasted = keyboard_.unmarked_paste(*check_size_)) return insert(std::move(*pasted));
  }
  return in_block ? insert("\n") : send_key;
}

wchar_t LineEditor::insert(std::string text) {
  to_insert_ = std::move(text);
  return insert_key;
}

}  // namespace waste::cli

#endif
