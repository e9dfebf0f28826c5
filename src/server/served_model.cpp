#include "server/served_model.hpp"

#include <algorithm>
#include <iterator>

#include "support/context_advice.hpp"
#include "support/fail.hpp"

namespace waste::server {

ServedModel::ServedModel(Engine engine)
    : engine_(std::move(engine)), context_(engine_.plan().context), tokenizer_(engine_.tokenizer()) {}

Job ServedModel::prepare(const Request& request) const {
  Prompt prompt = with_context_advice(context_, engine_.info().trained_context, [&] { return encode(request); });
  const std::size_t positions = engine_.positions(prompt);
  if (positions >= context_) {
    fail(ErrorCode::context_full, "the prompt is too long: it has {} tokens, and with the reply must fit in {}{}",
         positions, context_, context_ == engine_.info().trained_context ? ", the model's trained length" : "");
  }
  return {std::move(prompt), positions, request.generate, tokenizer_};
}

Prompt ServedModel::encode(const Request& request) const {
  if (request.endpoint == Endpoint::completions) {
    Prompt prompt{tokenizer_.start_tokens()};
    std::ranges::copy(tokenizer_.encode(request.prompt, context_), std::back_inserter(prompt.tokens));
    return prompt;
  }
  if (!tokenizer_.has_chat_format()) {
    throw ApiError(400, "this model has no usable chat format; use /v1/completions", {}, "unsupported_chat_format");
  }
  return tokenizer_.render(request.conversation, context_);
}

OrderedJson ServedModel::description() const {
  const ModelInfo& info = engine_.info();
  return {{"n_layers", info.layers},
          {"n_experts", info.experts},
          {"top_k", info.top_k},
          {"hidden", info.hidden},
          {"ctx_max", context_},
          {"params_total", info.params_total},
          {"params_active", info.params_active},
          {"arch", info.architecture},
          {"quant_summary", info.quantization}};
}

OrderedJson ServedModel::figures() const {
  const Stats stats = engine_.stats();
  const PipelineStats& pipeline = stats.pipeline;
  const std::uint64_t used = pipeline.experts_hit + pipeline.experts_prefetched + pipeline.experts_missed;
  const double hit_rate =
      static_cast<double>(pipeline.experts_hit) / static_cast<double>(std::max<std::uint64_t>(used, 1));
  return {{"tokens_generated", stats.tokens},
          {"experts_hit", pipeline.experts_hit},
          {"experts_prefetched", pipeline.experts_prefetched},
          {"experts_missed", pipeline.experts_missed},
          {"expert_hit_rate", used == 0 ? OrderedJson() : OrderedJson(hit_rate)},
          {"bytes_read", pipeline.bytes_read},
          {"direct_io", pipeline.direct_io}};
}

}  // namespace waste::server
