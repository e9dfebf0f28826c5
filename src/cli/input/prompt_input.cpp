#include "cli/input/prompt_input.hpp"

#include <optional>

#include "cli/input/context_limit.hpp"
#include "cli/input/images.hpp"
#include "cli/input/token_ids.hpp"

namespace waste::cli {

void PromptInput::declare(Flags& flags) {
  text_.declare(flags, "PROMPT", "The prompt");
  flags
      .add("--ids", "LIST", "The prompt as token ids, such as 1,2,3",
           [this](const std::string& text) { ids_ = parse_ids(text); })
      .role = Flag::Role::input;
  declare_images(flags, image_files_);
}

void PromptInput::read(EngineFlags& engine, bool is_markup, Console& console) {
  if (is_ids() && text_.given()) throw UsageError("--ids is the prompt; give it without PROMPT or --file");
  message_.role = "user";
  if (!is_ids()) message_.text = read_text(engine, is_markup, console);
  if (image_files_.empty()) return;
  constexpr std::uint64_t copies = 4;  // here, in the conversation, in the prompt and in the session
  message_.images = read_images(image_files_, engine.model, engine.spare_bytes() / copies);
  engine.set_aside(copies * total_bytes(message_.images));
}

void PromptInput::read_at_any_length(Console& console) {
  if (is_ids() && text_.given()) throw UsageError("--ids is the prompt; give it without PROMPT or --file");
  if (!image_files_.empty()) throw UsageError("an image cannot be scored; leave out --image");
  message_.role = "user";
  if (!is_ids()) message_.text = text_.read(console);
}

std::string PromptInput::read_text(const EngineFlags& engine, bool is_markup, Console& console) {
  // The engine loads a tokenizer of its own, so this one is loaded only for a text of more bytes than positions.
  std::optional<ContextLimit> limit;
  const auto check_size = [&](std::size_t bytes) {
    if (bytes <= (engine.options.context > 0 ? engine.options.context : EngineOptions().context)) return;
    if (!limit) {
      limit = {Tokenizer(engine.model), plan(engine.model, engine.planned()).context,
               describe(engine.model).trained_context};
    }
    limit->check_size(bytes);
  };
  std::string text = text_.read(console, check_size);
  check_size(text.size());
  if (limit) limit->check_text(text, is_markup);
  return text;
}

}  // namespace waste::cli
