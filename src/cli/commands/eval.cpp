#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "cli/commands/command.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/inference/engine_run.hpp"
#include "cli/inference/logits_file.hpp"
#include "cli/inference/perplexity.hpp"
#include "cli/inference/prompts.hpp"
#include "cli/input/prompt_input.hpp"
#include "cli/terminal/interrupt.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

double to_decimals(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return std::round(value * scale) / scale;
}

std::string quoted_token(const Engine& engine, Token token) {
  if (!engine.has_tokenizer()) return "";
  return Json(engine.tokenizer().decode({&token, 1})).dump(-1, ' ', false, Json::error_handler_t::replace);
}

class EvalCommand final : public Command {
  void declare(Flags& flags) override {
    engine_.declare(flags);
    input_.declare(flags);
    flags.add_count("--top-k", "Candidates to print (default 10)", rows_);
    flags.add_output("--logits-out", "Write every position's logits, as little-endian f32", logits_path_);
    flags.add_text("--perplexity", "FILE", "Score a text instead, in windows of --ctx tokens", scored_file_).role =
        Flag::Role::input;
    flags.add_switch("--json", "Print one JSON object", json_);
  }

  void run(Console& console) override {
    scored_file_ ? print_perplexity(console) : evaluate_prompt(console);
    input_.standard_input().account(console);
  }

  void evaluate_prompt(Console& console) {
    input_.read(engine_, true, console);
    const Interrupt interrupt;
    std::optional<LogitsFile> logits_file;
    PrefillOptions options{.on_progress = console.progress("reading the prompt", Console::Unit::items)};
    if (!logits_path_.empty()) {
      logits_file.emplace(logits_path_, describe(engine_.model).vocab);
      options.on_logits = [&](std::size_t, std::span<const float> logits) { logits_file->add(logits); };
    }
    with_engine(engine_, console, interrupt.token(), [&](const Engine& engine) {
      const Prompt prompt =
          input_.is_ids() ? input_.ids_prompt() : run_together(engine.tokenizer(), {&input_.message(), 1}, true);
      Session session(engine);
      session.prefill(prompt, options, interrupt.token());
      if (logits_file) logits_file->commit();
      print_candidates(engine, engine.positions(prompt), session.logits(interrupt.token()), console);
    });
  }

  void print_candidates(const Engine& engine, std::size_t positions, std::span<const float> logits,
                        Console& console) const {
    Json top = Json::array();
    for (const auto& [id, log_probability] : top_logprobs(logits, rows_ == 0 ? 10 : rows_)) {
      const double probability = std::exp(log_probability);
      if (json_) {
        top.push_back({{"id", id}, {"logit", to_decimals(logits[id], 4)}, {"prob", to_decimals(probability, 6)}});
      } else {
        console.print(fmt::format("{:7} {:9.4f} {:9.6f}  {}\n", id, logits[id], probability, quoted_token(engine, id)));
      }
    }
    if (json_) console.print_json({{"prompt_tokens", positions}, {"vocab", logits.size()}, {"top", top}});
  }

  /// Read whole, so that a fault near its end is not found after hours of scoring.
  std::string read_scored_text(Console& console) {
    const auto check_size = [&, room = engine_.spare_bytes()](std::size_t bytes) {
      if (bytes <= room) return;
      fail(ErrorCode::out_of_memory, "the text is larger than the {} that the model leaves of --budget; raise it",
           format_size(room));
    };
    std::string text = input_.standard_input().read_named(*scored_file_, check_size, console);
    engine_.set_aside(text.size());
    return text;
  }

  void print_perplexity(Console& console) {
    if (input_.given() || !logits_path_.empty())
      throw UsageError("--perplexity takes no prompt, image or --logits-out");
    // Figures compare only at the same window, so it must not depend on the budget.
    if (engine_.options.context == 0) engine_.options.context = EngineOptions().context;
    if (engine_.options.context < 2) throw UsageError("--perplexity needs a --ctx of 2 or more");
    const std::string text = read_scored_text(console);
    const Interrupt interrupt;
    with_engine(engine_, console, interrupt.token(), [&](const Engine& engine) {
      const auto [loss, scored] =
          score_text(engine, text, console.progress("scoring", Console::Unit::bytes), interrupt.token());
      if (scored == 0) throw UsageError(fmt::format("{} has fewer than two tokens", *scored_file_));
      const double perplexity = std::exp(loss / static_cast<double>(scored));
      const std::size_t context = engine.plan().context;
      if (json_) return console.print_json({{"perplexity", perplexity}, {"scored_tokens", scored}, {"ctx", context}});
      console.print(fmt::format("perplexity {:.4f} over {} tokens, in windows of {}\n", perplexity, scored, context));
    });
  }

  EngineFlags engine_;
  PromptInput input_;
  std::size_t rows_ = 0;
  std::filesystem::path logits_path_;
  std::optional<std::string> scored_file_;
  bool json_ = false;
};

}  // namespace

CommandEntry eval_command() {
  return command_entry<EvalCommand>("eval", "Print the next token's distribution, or a text's perplexity");
}

}  // namespace waste::cli
