#include "families/kimi/vocabulary.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "support/json.hpp"

namespace waste::families {
namespace {

std::string kimi_turns(bool is_k3) {
  Json turns;
  for (const std::string role : {"system", "user", "assistant"}) {
    std::string prefix = fmt::format("<|im_{0}|>{0}<|im_middle|>", role);
    std::string suffix = "<|im_end|>";
    if (is_k3) {
      const bool replies = role == "assistant";
      prefix = fmt::format("<|open|>message role=\"{}\"<|sep|>{}", role, replies ? "<|open|>response<|sep|>" : "");
      suffix = fmt::format("{}<|close|>message<|sep|><|end_of_msg|>", replies ? "<|close|>response<|sep|>" : "");
    }
    turns[role] = Json::array({prefix, suffix});
  }
  turns["open"] = turns["assistant"][0];
  return turns.dump(1) + "\n";
}

}  // namespace

model::RankedVocabulary kimi_linear_vocabulary() {
  return {{"[BOS]", "[EOS]", "<|im_end|>", "<|im_user|>", "<|im_assistant|>", "<|im_system|>", "<|im_middle|>",
           "<|tool_calls_section_begin|>", "<|tool_calls_section_end|>", "<|tool_call_begin|>",
           "<|tool_call_argument_begin|>", "<|tool_call_end|>"},
          kimi_turns(false)};
}

model::RankedVocabulary k3_vocabulary() {
  return {{"[BOS]", "[EOS]", "<|end_of_msg|>", "<|open|>", "<|close|>", "<|sep|>", "<|media_begin|>",
           "<|media_content|>", "<|media_end|>", "<|media_pad|>"},
          kimi_turns(true)};
}

}  // namespace waste::families
