#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "cli/command.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/input.hpp"
#include "cli/output_file.hpp"
#include "cli/terminal/interrupt.hpp"
#include "text/logits.hpp"

namespace waste::cli {
namespace {

static_assert(std::endian::native == std::endian::little, "--logits-out writes floats as they are in memory");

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
    flags.add_text("--logits-out", "FILE", "Write every position's logits, as little-endian f32", logits_file_);
    flags.add_text("--perplexity", "FILE", "Score a text instead, in windows of --ctx tokens", scored_file_);
    flags.add_switch("--json", "Print one JSON object", json_);
  }

  void run(Console& console) override { scored_file_ ? score_text(console) : evaluate_prompt(console); }

  void evaluate_prompt(Console& console) {
    input_.read(console);
    const Interrupt interrupt;
    std::optional<OutputFile> logits_file;
    PrefillOptions options{.on_progress = console.progress("reading the prompt", Console::Unit::items)};
    if (logits_file_) {
      logits_file.emplace(*logits_file_);
      options.on_logits = [&](std::size_t, std::span<const float> logits) {
        logits_file->write({reinterpret_cast<const char*>(logits.data()), logits.size_bytes()});
      };
    }
    engine_.with_engine(console, interrupt.token(), [&](const Engine& engine) {
      const Prompt prompt = input_.untemplated(engine);
      Session session(engine);
      session.prefill(prompt, options, interrupt.token());
      if (logits_file) logits_file->commit();
      print_candidates(engine, engine.positions(prompt), session.logits(interrupt.token()), console);
    });
  }

  void print_candidates(const Engine& engine, std::size_t positions, std::span<const float> logits,
                        Console& console) const {
    const double partition = text::log_partition(logits);
    Json top = Json::array();
    for (const Token id : text::best_tokens(logits, rows_ == 0 ? 10 : rows_)) {
      const double probability = std::exp(logits[id] - partition);
      if (json_) {
        top.push_back({{"id", id}, {"logit", to_decimals(logits[id], 4)}, {"prob", to_decimals(probability, 6)}});
      } else {
        console.print(fmt::format("{:7} {:9.4f} {:9.6f}  {}\n", id, logits[id], probability, quoted_token(engine, id)));
      }
    }
    if (json_) console.print_json({{"prompt_tokens", positions}, {"vocab", logits.size()}, {"top", top}});
  }

  void score_text(Console& console) const {
    if (input_.given() || logits_file_) throw UsageError("--perplexity takes no prompt, image or --logits-out");
    if (engine_.options.context < 2) throw UsageError("--perplexity needs a --ctx of 2 or more");
    const std::string text = read_text(*scored_file_);
    const Interrupt interrupt;
    engine_.with_engine(console, interrupt.token(), [&](const Engine& engine) {
      const std::vector<Token> tokens = engine.tokenizer().encode(text);
      if (tokens.size() < 2) throw UsageError(fmt::format("{} has fewer than two tokens", *scored_file_));
      print_perplexity(engine, tokens, console, interrupt.token());
    });
  }

  void print_perplexity(const Engine& engine, std::span<const Token> tokens, Console& console,
                        const std::stop_token& stop) const {
    const Progress progress = console.progress("scoring", Console::Unit::items);
    const std::size_t context = engine.plan().context;
    Session session(engine);
    double loss = 0;
    std::size_t scored = 0;
    for (std::size_t start = 0; start + 1 < tokens.size(); start += context) {
      const auto window = tokens.subspan(start, std::min(context, tokens.size() - start));
      const PrefillOptions options{
          .on_progress = [&](std::uint64_t done, std::uint64_t) { progress(start + done, tokens.size()); },
          .on_logits =
              [&](std::size_t position, std::span<const float> logits) {
                loss += text::log_partition(logits) - logits[window[position + 1]];
                ++scored;
              }};
      session.prefill({.tokens = {window.begin(), window.end() - 1}}, options, stop);
    }
    const double perplexity = std::exp(loss / static_cast<double>(scored));
    if (json_) {
      console.print_json({{"perplexity", perplexity}, {"scored_tokens", scored}, {"ctx", context}});
    } else {
      console.print(fmt::format("perplexity {:.4f} over {} tokens, in windows of {}\n", perplexity, scored, context));
    }
  }

  EngineFlags engine_;
  PromptInput input_;
  std::size_t rows_ = 0;
  std::optional<std::filesystem::path> logits_file_;
  std::optional<std::string> scored_file_;
  bool json_ = false;
};

}  // namespace

CommandEntry eval_command() {
  return command_entry<EvalCommand>("eval", "Print the next token's distribution, or a text's perplexity");
}

}  // namespace waste::cli
