#include "families/kimi/vocabulary.hpp"

#include "chat/chat_files.hpp"
#include "families/chat_formats.hpp"

namespace waste::families {

model::RankedVocabulary kimi_linear_vocabulary() {
  return {{"[BOS]", "[EOS]", "<|im_end|>", "<|im_user|>", "<|im_assistant|>", "<|im_system|>", "<|im_middle|>",
           "<|tool_calls_section_begin|>", "<|tool_calls_section_end|>", "<|tool_call_begin|>",
           "<|tool_call_argument_begin|>", "<|tool_call_end|>"},
          chat::format_chat_json(chat::stock_kimi_linear_markup())};
}

model::RankedVocabulary k3_vocabulary() {
  return {{"[BOS]", "[EOS]", "<|end_of_msg|>", "<|open|>", "<|close|>", "<|sep|>", "<|media_begin|>",
           "<|media_content|>", "<|media_end|>", "<|media_pad|>"},
          chat::format_chat_json(chat::stock_k3_markup())};
}

}  // namespace waste::families
