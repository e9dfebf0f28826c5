#include <filesystem>

#include "cli/commands/command.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

class PathCommand final : public Command {
  void declare(Flags& flags) override { flags.add_operand("MODEL", "A container directory", model_); }

  void run(Console& console) override {
    if (!exists(model_)) fail(ErrorCode::io, "there is no directory {}", model_.string());
    console.print(absolute(model_).string() + '\n');
  }

  std::filesystem::path model_;
};

}  // namespace

CommandEntry path_command() { return command_entry<PathCommand>("path", "Print a model's directory, for programs"); }

}  // namespace waste::cli
