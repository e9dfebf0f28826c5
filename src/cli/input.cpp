#include "cli/input.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <limits>
#include <system_error>

#include "cli/conversation.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/sizes.hpp"
#include "support/text_file.hpp"

namespace waste::cli {
namespace {

constexpr std::uint64_t max_text_bytes = 64 * mib;
constexpr std::uint64_t max_image_file_bytes = 64 * mib;
constexpr std::size_t max_images = 32;

// Opening /dev/stdin instead fails where the parent made it a socket, as Node.js does.
std::string read_standard_input() {
  std::string bytes;
  std::array<char, 16384> block{};
  while (const std::size_t got = std::fread(block.data(), 1, block.size(), stdin)) {
    bytes.append(block.data(), got);
    if (bytes.size() > max_text_bytes) {
      fail(ErrorCode::bad_file, "standard input is larger than the limit of {}", format_size(max_text_bytes));
    }
  }
  if (std::ferror(stdin) != 0) {
    fail(ErrorCode::io, "cannot read standard input: {}", std::generic_category().message(errno));
  }
  return bytes;
}

}  // namespace

std::string read_text(const std::string& file) {
  try {
    if (file == "-") return decode_text(read_standard_input(), "standard input");
    return decode_text(read_file(file, max_text_bytes), file);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

std::vector<Token> parse_ids(std::string_view text) {
  constexpr std::string_view separators = ", \t\r\n[]";
  constexpr std::size_t longest_quoted = 40;
  std::vector<Token> ids;
  for (std::size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos;) {
    const std::string_view word = text.substr(at, text.find_first_of(separators, at) - at);
    try {
      ids.push_back(static_cast<Token>(parse_count(word, 0, std::numeric_limits<Token>::max())));
    } catch (const UsageError&) {
      throw UsageError(fmt::format("'{}' is not a token id", word.substr(0, longest_quoted)));
    }
    at += word.size();
  }
  if (ids.empty()) throw UsageError("expected token ids such as 1,2,3");
  return ids;
}

Image read_image(const std::filesystem::path& file) { return {file.string(), read_file(file, max_image_file_bytes)}; }

void TextInput::declare(Flags& flags, const std::string& name, const std::string& help) {
  name_ = name;
  flags.add_operand(name, help + "; read from standard input if absent or -", argument_, false);
  flags.add_text("--file", "FILE", fmt::format("Read {} from a file; - is standard input", name), file_);
}

std::string TextInput::read(Console& console) const {
  std::string text;
  if (!file_ && argument_ && *argument_ != "-") {
    text = *argument_;
  } else if (given() || ::isatty(STDIN_FILENO) == 0) {
    if (file_ && argument_) console.note(fmt::format("reading --file and ignoring the {} argument", name_));
    text = read_text(file_.value_or("-"));
    text.erase(text.find_last_not_of("\r\n") + 1);
  }
  if (text.empty()) {
    throw UsageError(fmt::format("{} is missing or empty; give it as an argument, with --file or by a pipe", name_));
  }
  return text;
}

void declare_images(Flags& flags, std::vector<std::filesystem::path>& files) {
  flags.add("--image", "FILE", "A PNG or JPEG to place before the text; repeatable", [&files](const std::string& file) {
    if (files.size() == max_images) throw UsageError(fmt::format("at most {} images are taken", max_images));
    files.emplace_back(file);
  });
}

std::vector<Image> read_images(const std::vector<std::filesystem::path>& files) {
  std::vector<Image> images;
  images.reserve(files.size());
  for (const std::filesystem::path& file : files) images.push_back(read_image(file));
  return images;
}

void PromptInput::declare(Flags& flags) {
  text_.declare(flags, "PROMPT", "The prompt");
  flags.add("--ids", "LIST", "The prompt as token ids, such as 1,2,3",
            [this](const std::string& text) { ids_ = parse_ids(text); });
  declare_images(flags, image_files_);
}

void PromptInput::read(Console& console) {
  if (is_ids() && text_.given()) throw UsageError("--ids is the prompt; give it without PROMPT or --file");
  message_.role = "user";
  if (!is_ids()) message_.text = text_.read(console);
  message_.images = read_images(image_files_);
}

Prompt PromptInput::untemplated(const Engine& engine) const {
  if (is_ids()) return {.tokens = ids_, .images = message_.images};
  return raw_prompt(engine.tokenizer(), {&message_, 1});
}

}  // namespace waste::cli
