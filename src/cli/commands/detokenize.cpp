#include "cli/commands/command.hpp"
#include "cli/input/text_input.hpp"
#include "cli/input/token_ids.hpp"

namespace waste::cli {
namespace {

class DetokenizeCommand final : public Command {
  void declare(Flags& flags) override {
    flags.add_operand("MODEL", "A container directory", model_);
    input_.declare(flags, "IDS", "Token ids separated by commas or white space");
  }

  void run(Console& console) override {
    const std::vector<Token> ids = parse_ids(input_.read(console));
    const Tokenizer tokenizer(model_);
    std::string text = tokenizer.decode(ids);
    if (tokenizer.adds_first_space() && text.starts_with(' ')) text.erase(0, 1);
    console.print(text + '\n');
    input_.standard_input().account(console);
  }

  std::filesystem::path model_;
  TextInput input_;
};

}  // namespace

CommandEntry detokenize_command() { return command_entry<DetokenizeCommand>("detokenize", "Turn token ids into text"); }

}  // namespace waste::cli
