#include "server/served_model.hpp"

#include <algorithm>

#include "support/context_advice.hpp"
#include "support/fail.hpp"

namespace waste::server {
namespace {

/// How many contexts' worth of tokens are still counted, for a client that wants to know how much to cut.
constexpr std::size_t most_contexts_counted = 2;

}  // namespace

ServedModel::ServedModel(Engine engine, ModelSettings settings)
    : engine_(std::move(engine)),
      settings_(std::move(settings)),
      context_(engine_.plan().context),
      tokenizer_(engine_.tokenizer()),
      sessions_(engine_, settings_.sessions) {
  engine_.check(settings_.defaults);
}

ModelEntry ServedModel::entry() const {
  const ModelInfo& info = engine_.info();
  return {id(), context_, info, info.expert_bytes + engine_.plan().trunk_bytes, settings_.modified};
}

Job ServedModel::prepare(const Request& request) const {
  engine_.check(request.generate);
  Job job;
  job.choices = request.choices;
  job.is_raw = !request.prompts.empty();
  job.echoes = request.echo;
  job.options = request.generate;
  if (!job.is_raw) job.prompts.push_back({render(request.conversation, context_)});
  for (const RawPrompt& raw : request.prompts) job.prompts.push_back(prepare_raw(raw, request.echo));

  const std::size_t most = job.is_raw && job.options.max_tokens == 0 ? context_ : context_ - 1;
  for (JobPrompt& each : job.prompts) {
    each.positions = engine_.positions(each.prompt);
    if (each.positions <= most) continue;
    // Agents read these words and numbers to learn how much of their history to drop.
    fail(ErrorCode::context_full, "the prompt is too long: {} tokens > {} maximum, in a context of {}{}",
         each.positions, most, context_, context_advice(context_, engine_.info().trained_context));
  }
  return job;
}

std::size_t ServedModel::count(const Conversation& conversation) const {
  return engine_.positions(render(conversation, most_contexts_counted * context_));
}

Prompt ServedModel::render(const Conversation& conversation, std::size_t most_tokens) const {
  if (!tokenizer_.has_chat_format()) {
    throw ApiError(400, "this model has no usable chat format; use /v1/completions", {}, "unsupported_chat_format");
  }
  return with_context_advice(context_, engine_.info().trained_context,
                             [&] { return tokenizer_.render(conversation, most_tokens); });
}

std::vector<Token> ServedModel::encode(std::string_view text, bool adds_start) const {
  if (text.size() / tokenizer_.longest_token_bytes() > context_) {
    fail(ErrorCode::context_full, "the prompt is too long: it has more than the context's {} tokens{}", context_,
         context_advice(context_, engine_.info().trained_context));
  }
  std::vector<Token> tokens = tokenizer_.encode_markup(text);
  const std::vector<Token> start = tokenizer_.start_tokens();
  if (adds_start && std::ranges::mismatch(start, tokens).in1 != start.end()) {
    tokens.insert(tokens.begin(), start.begin(), start.end());
  }
  return tokens;
}

JobPrompt ServedModel::prepare_raw(const RawPrompt& raw, bool echoes) const {
  JobPrompt prepared;
  std::vector<Token>& tokens = prepared.prompt.tokens = raw.tokens;
  if (!tokens.empty()) {
    const Token largest = std::ranges::max(tokens);
    if (static_cast<std::size_t>(largest) >= engine_.info().vocab) {
      throw ApiError(
          400, fmt::format("prompt has the id {}, but the vocabulary has {} tokens", largest, engine_.info().vocab),
          "prompt");
    }
    if (echoes && tokens.size() <= context_) prepared.echo = tokenizer_.decode(tokens);
    return prepared;
  }
  tokens = encode(raw.text, raw.adds_start);
  if (tokens.empty()) throw ApiError(400, "prompt must not be empty", "prompt");
  if (echoes) {
    prepared.echo = raw.text;
    prepared.added_tokens = tokens.size() - encode(raw.text, false).size();
  }
  return prepared;
}

}  // namespace waste::server
