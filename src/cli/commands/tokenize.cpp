#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/commands/command.hpp"
#include "cli/input/text_input.hpp"
#include "waste/tokenizer.hpp"

namespace waste::cli {
namespace {

class TokenizeCommand final : public Command {
  void declare(Flags& flags) override {
    flags.add_operand("MODEL", "A container directory", model_);
    input_.declare(flags, "TEXT", "The text");
    flags.add_switch("--plain", "Treat spellings of control tokens as text", plain_);
    flags.add_switch("--json", "Print one JSON object", json_);
  }

  void run(Console& console) override {
    const std::string text = input_.read(console);
    const Tokenizer tokenizer(model_);
    const std::vector<Token> ids = plain_ ? tokenizer.encode(text) : tokenizer.encode_markup(text);
    console.print(json_ ? fmt::format("{{\"ids\":[{}],\"n\":{}}}\n", fmt::join(ids, ","), ids.size())
                        : fmt::format("{}\n", fmt::join(ids, " ")));
    input_.standard_input().account(console);
  }

  std::filesystem::path model_;
  TextInput input_;
  bool plain_ = false;
  bool json_ = false;
};

}  // namespace

CommandEntry tokenize_command() { return command_entry<TokenizeCommand>("tokenize", "Turn text into token ids"); }

}  // namespace waste::cli
