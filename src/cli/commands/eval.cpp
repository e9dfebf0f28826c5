#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>

#include "cli/commands/command.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/inference/engine_run.hpp"
#include "cli/inference/logits_file.hpp"
#include "cli/inference/perplexity.hpp"
#include "cli/inference/prompts.hpp"
#include "cli/inference/reference_model.hpp"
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

/// Each position of a window holds the reference's logits.
constexpr std::size_t default_compared_context = 512;

class EvalCommand final : public Command {
  void declare(Flags& flags) override {
    engine_.declare(flags);
    input_.declare(flags);
    flags.add_count("--top-k", "Candidates to print (default 10)", rows_);
    flags.add_output("--logits-out", "Write every position's logits, as little-endian f32", logits_path_);
    flags.add_text("--perplexity", "FILE", "Score a text instead, in windows of --ctx tokens", scored_file_).role =
        Flag::Role::input;
    flags.add_text("--against", "MODEL",
                   "Score the text or the prompt by how far the predictions are from this container's", reference_);
    flags.add_switch("--json", "Print one JSON object", json_);
  }

  void run(Console& console) override {
    scored_file_ || reference_ ? score_text(console) : evaluate_prompt(console);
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
      const Prompt prompt = given_prompt(engine);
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

  void score_text(Console& console) {
    if (scored_file_ && input_.given()) throw UsageError("--perplexity takes no prompt or image");
    if (!logits_path_.empty()) throw UsageError("--logits-out goes with neither --perplexity nor --against");
    // Figures compare only at the same window, so it must not depend on the budget.
    std::size_t& context = engine_.options.context;
    if (context == 0) context = reference_ ? default_compared_context : EngineOptions().context;
    if (context < 2) throw UsageError("scoring needs a --ctx of 2 or more");
    const std::string text = scored_file_ ? read_scored_text(console) : "";
    if (!scored_file_) {
      input_.read_at_any_length(console);
      engine_.set_aside((1 + 2 * sizeof(Token)) * input_.message().text.size());
    }
    const Interrupt interrupt;
    std::optional<Engine> reference;
    if (reference_) reference.emplace(*reference_, share_with_reference(engine_, *reference_), interrupt.token());
    with_engine(engine_, console, interrupt.token(), [&](const Engine& engine) {
      const Progress progress = console.progress("scoring", scored_file_ ? Console::Unit::bytes : Console::Unit::items);
      Scorer scorer(engine, reference ? &*reference : nullptr, progress, interrupt.token());
      TextScore score = scored_file_ ? scorer.score(text) : scorer.score(given_prompt(engine).tokens);
      if (score.tokens == 0) throw UsageError(scored_file_.value_or("the prompt") + " has fewer than two tokens");
      print_score(score, engine.plan().context, console);
    });
  }

  Prompt given_prompt(const Engine& engine) const {
    return input_.is_ids() ? input_.ids_prompt() : run_together(engine.tokenizer(), {&input_.message(), 1}, true);
  }

  void print_score(TextScore& score, std::size_t context, Console& console) const {
    const auto tokens = static_cast<double>(score.tokens);
    const double perplexity = std::exp(score.loss / tokens);
    Json json = {{"perplexity", perplexity}, {"scored_tokens", score.tokens}, {"ctx", context}};
    std::string lines =
        fmt::format("perplexity {:.4f} over {} tokens, in windows of {}\n", perplexity, score.tokens, context);
    if (reference_) {
      std::ranges::sort(score.divergences);
      const double mean = std::accumulate(score.divergences.begin(), score.divergences.end(), 0.0) / tokens;
      const double tail = score.divergences[divide_up(99 * score.tokens, 100) - 1];
      const double agreement = static_cast<double>(score.agreements) / tokens;
      const double theirs = std::exp(score.reference_loss / tokens);
      json.update(
          {{"mean_kl", mean}, {"p99_kl", tail}, {"top1_agreement", agreement}, {"reference_perplexity", theirs}});
      lines += fmt::format(
          "against {}, whose perplexity is {:.4f}: mean KL {:.5f}, 99th percentile {:.4f}, top-1 agreement {:.1f}%\n",
          *reference_, theirs, mean, tail, 100 * agreement);
    }
    json_ ? console.print_json(json) : console.print(lines);
  }

  EngineFlags engine_;
  PromptInput input_;
  std::size_t rows_ = 0;
  std::filesystem::path logits_path_;
  std::optional<std::string> scored_file_;
  std::optional<std::string> reference_;
  bool json_ = false;
};

}  // namespace

CommandEntry eval_command() {
  return command_entry<EvalCommand>("eval",
                                    "Print the next token's distribution, a text's perplexity, or a conversion's loss");
}

}  // namespace waste::cli
