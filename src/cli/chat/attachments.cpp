#include "cli/chat/attachments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/input/text_stream.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"
#include "support/utf8.hpp"

namespace waste::cli {

void Attachments::add_text(const std::filesystem::path& file, const ContextLimit& limit, bool is_markup,
                           Console& console) try {
  const std::string text =
      TextStream(file == "-" ? "./-" : file.string()).read_all([&](std::size_t bytes) { limit.check_size(bytes); });
  if (trim(text).empty()) fail(ErrorCode::bad_file, "{} is empty", file.string());
  const std::string_view lines(text.data(), text.find_last_not_of('\n') + 1);
  std::string texts = fmt::format("{}File {}:\n{}\n\n", texts_, repair_utf8(file.filename().string()), lines);
  limit.check_text(texts, is_markup);
  texts_ = std::move(texts);
  text_names_.push_back(file.string());
  console.report(
      fmt::format("[{}: {} tokens, for the next message]", file.string(), limit.tokenizer.encode(lines).size()));
} catch (const Error& error) {
  if (error.code() != ErrorCode::context_full) throw;
  fail(error.code(), "{} cannot be attached: {}", file.string(), error.what());
}

bool Attachments::drop(Console& console) {
  Attachments dropped = std::exchange(*this, {});
  for (Image& image : dropped.images_) dropped.text_names_.push_back(std::move(image.name));
  for (const std::string& name : dropped.text_names_)
    console.warn(fmt::format("{} was not sent with any message", name));
  return !dropped.text_names_.empty();
}

bool is_image_file(const std::filesystem::path& file) {
  constexpr std::array<std::string_view, 5> extensions{".png", ".jpg", ".jpeg", ".webp", ".gif"};
  return std::ranges::count(extensions, ascii_lower(file.extension().string())) > 0;
}

}  // namespace waste::cli
