#include "server/served_model.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace waste::server {

ServedModel::ServedModel(Engine engine)
    : engine_(std::move(engine)), context_(engine_.plan().context), parts_(TokenizerParts::of(engine_.tokenizer())) {}

Job ServedModel::prepare(Request& request) const {
  GenerateOptions options = request.generate;
  auto parser = std::make_unique<chat::ReplyParser>(parts_.vocabulary);
  if (request.endpoint != Endpoint::completions) {
    if (!parts_.format) {
      throw ApiError(400, "this model has no usable chat format; use /v1/completions", {}, "unsupported_chat_format");
    }
    chat::ReplyEnd end = parts_.format->reply_end(request.conversation);
    options.stop_tokens = std::move(end.tokens);
    request.stop_strings.push_back(std::move(end.text));
    parser = parts_.format->parser(request.conversation);
  }
  Prompt prompt = encode(request);
  const std::size_t positions = engine_.positions(prompt);
  if (positions >= context_) {
    fail(ErrorCode::context_full, "the prompt is too long: it has {} tokens, and with the reply must fit in {}{}",
         positions, context_, context_ == engine_.info().trained_context ? ", the model's trained length" : "");
  }
  options.max_tokens = std::min(options.max_tokens, context_ - positions);
  return {std::move(prompt), positions, std::move(options),
          ReplyAssembler(parts_.vocabulary, std::move(parser), std::move(request.stop_strings), request.logprobs)};
}

Prompt ServedModel::encode(Request& request) const {
  if (request.endpoint != Endpoint::completions)
    return parts_.format->prompt(std::move(request.conversation), context_);
  return chat::Transcript(parts_.vocabulary, chat::Joining::separate, context_).plain(request.prompt).encode({});
}

JsonValue ServedModel::description() const {
  const ModelInfo& info = engine_.info();
  return JsonValue::object({{"n_layers", info.layers},
                            {"n_experts", info.experts},
                            {"top_k", info.top_k},
                            {"hidden", info.hidden},
                            {"ctx_max", context_},
                            {"params_total", info.params_total},
                            {"params_active", info.params_active},
                            {"arch", info.architecture},
                            {"quant_summary", info.quantization}});
}

JsonValue ServedModel::figures() const {
  const Stats stats = engine_.stats();
  const PipelineStats& pipeline = stats.pipeline;
  const std::uint64_t used = pipeline.experts_hit + pipeline.experts_prefetched + pipeline.experts_missed;
  const double hit_rate =
      static_cast<double>(pipeline.experts_hit) / static_cast<double>(std::max<std::uint64_t>(used, 1));
  return JsonValue::object({{"tokens_generated", stats.tokens},
                            {"experts_hit", pipeline.experts_hit},
                            {"experts_prefetched", pipeline.experts_prefetched},
                            {"experts_missed", pipeline.experts_missed},
                            {"expert_hit_rate", used == 0 ? JsonValue() : hit_rate},
                            {"bytes_read", pipeline.bytes_read},
                            {"direct_io", pipeline.direct_io}});
}

}  // namespace waste::server
