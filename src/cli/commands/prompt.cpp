#include <nlohmann/json.hpp>

#include "cli/commands/command.hpp"
#include "server/image_source.hpp"
#include "server/service.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"
#include "waste/tokenizer.hpp"

namespace waste::cli {
namespace {

class PromptCommand final : public Command {
  void declare(Flags& flags) override {
    flags.add_operand("MODEL", "A container, or any directory with its tokenizer files", model_);
    flags.add_operand("REQUEST", "A file with the body of a request to /v1/chat/completions", request_);
    flags.add_switch("--json", "Print the text, the ids and the messages' boundaries", json_);
  }

  void run(Console& console) override {
    const Tokenizer tokenizer(model_);
    const Conversation conversation = read_conversation(tokenizer.chat_format());
    const std::string text = tokenizer.render_text(conversation);
    if (!json_) return console.print(text + '\n');
    const Prompt prompt = tokenizer.render(conversation);
    console.print(write_json({{"text", text}, {"ids", prompt.tokens}, {"boundaries", prompt.boundaries}}) + '\n');
  }

  Conversation read_conversation(const ChatFormat& format) const {
    const std::string text = read_file(request_, server::ServiceOptions().max_body_bytes);
    const OrderedJson body = parse_ordered_json(decode_text(text, request_.string()), request_.string());
    const server::ImagePolicy images{.accepted = true, .local_files = true, .reserve = [](std::uint64_t) {}};
    server::RequestPolicy policy;
    policy.efforts = format.efforts;
    policy.load_image = [&](const server::ImageSource& source) { return load_image(source, images); };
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
