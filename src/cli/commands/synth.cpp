#include "convert/synth/synth.hpp"

#include <fmt/format.h>

#include "cli/commands/command.hpp"
#include "cli/flags/format_flags.hpp"
#include "cli/terminal/interrupt.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste::cli {
namespace {

class SynthCommand final : public Command {
  void declare(Flags& flags) override {
    flags.add_operand("CONFIG", "A model's config.json, or the directory that holds it", config_);
    flags.add_operand("OUT", "The container to make: a new or empty directory", output_);
    format_.declare(flags, "3", "4");
    flags.add("--seed", "N", "Chooses the noise (default 0)",
              [this](const std::string& text) { options_.seed = parse_count(text); });
    flags.add_text("--tokenizer", "DIR", "Copy the tokenizer of this container or checkpoint (default: a token a byte)",
                   options_.tokenizer);
  }

  void run(Console& console) override {
    options_.format = format_.expert_format().value_or(options_.format);
    options_.as_published = format_.as_published();
    options_.trunk_bits = format_.trunk_bits().value_or(options_.trunk_bits);
    if (std::error_code ignored; std::filesystem::is_directory(config_, ignored)) config_ /= "config.json";
    const std::string config = decode_text(read_file(config_, container::max_manifest_bytes), config_.string());

    const Interrupt interrupt;
    options_.stop = interrupt.token();
    options_.on_progress = console.progress("writing", Console::Unit::bytes);
    const container::Manifest made = synth::synthesise(config, config_.string(), output_, options_);
    console.print(fmt::format("{}: {}, {} experts, {} of noise\n", output_.string(), made.architecture,
                              made.banks.empty() ? "no" : container::format_label(made.record.format),
                              format_size(made.total_bytes())));
  }

  std::filesystem::path config_;
  std::filesystem::path output_;
  FormatFlags format_;
  synth::SynthOptions options_;
};

}  // namespace

CommandEntry synth_command() {
  return command_entry<SynthCommand>("synth", "Make a container of noise with a config's shapes, to try a machine");
}

}  // namespace waste::cli
