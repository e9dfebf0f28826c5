#include "chat/format.hpp"
#include "cli/command.hpp"
#include "server/image_source.hpp"
#include "server/service.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste::cli {
namespace {

class PromptCommand final : public Command {
  void declare(Flags& flags) override {
    flags.add_operand("MODEL", "A container, or any directory with its tokenizer files", model_);
    flags.add_operand("REQUEST", "A file with the body of a request to /v1/chat/completions", request_);
    flags.add_switch("--json", "Print the text, the ids and the messages' boundaries", json_);
  }

  void run(Console& console) override {
    const auto format = chat::load_format(model_, text::Vocabulary::load(model_));
    const chat::Conversation conversation = read_conversation(*format);
    const chat::Transcript transcript = format->render(conversation);
    std::string text;
    for (const chat::Segment& segment : transcript.segments()) text += segment.text;
    if (!json_) return console.print(text + '\n');
    const Prompt prompt = format->prompt(conversation);
    using chat::JsonValue;
    const auto described =
        JsonValue::object({{"text", text},
                           {"ids", JsonValue::array({prompt.tokens.begin(), prompt.tokens.end()})},
                           {"boundaries", JsonValue::array({prompt.boundaries.begin(), prompt.boundaries.end()})}});
    console.print(described.dump() + '\n');
  }

  chat::Conversation read_conversation(const chat::Format& format) const {
    const std::string text = read_file(request_, server::ServiceOptions().max_body_bytes);
    const auto body = chat::JsonValue::parse(decode_text(text, request_.string()), request_.string());
    const server::ImagePolicy images{.accepted = true, .local_files = true, .reserve = [](std::uint64_t) {}};
    const server::RequestPolicy policy{.has_efforts = format.traits().instructs,
                                       .load_image = [&](const auto& source) { return load_image(source, images); }};
    return parse_chat_completion(server::Field(body), policy).conversation;
  }

  std::filesystem::path model_;
  std::filesystem::path request_;
  bool json_ = false;
};

}  // namespace

CommandEntry prompt_command() {
  return command_entry<PromptCommand>("prompt", "Show the prompt that a chat request becomes; loads no weights");
}

}  // namespace waste::cli
