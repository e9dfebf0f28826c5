#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/input.hpp"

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
    if (json_) return console.print_json({{"n", ids.size()}, {"ids", ids}});
    console.print(fmt::format("{}\n", fmt::join(ids, " ")));
  }

  std::filesystem::path model_;
  TextInput input_;
  bool plain_ = false;
  bool json_ = false;
};

}  // namespace

CommandEntry tokenize_command() { return command_entry<TokenizeCommand>("tokenize", "Turn text into token ids"); }

}  // namespace waste::cli
