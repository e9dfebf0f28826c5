#include "families/reply_tables.hpp"

namespace waste::chat {
namespace {

/// Qwen3.5 and Qwen3-Coder put each value on lines of its own, and MiMo does not.
CallSyntax function_tags(const char* padding) {
  return {.body = CallBody::pairs,
          .open = "<tool_call>",
          .name_open = "<function=",
          .name_end = ">",
          .key_open = "<parameter=",
          .key_end = ">",
          .padding = padding,
          .value_close = "</parameter>",
          .arguments_end = "</function>",
          .close = "</tool_call>",
          .after_newline = *padding != '\0'};
}

CallSyntax deepseek_calls(const char* name_open, const char* name_end, const char* arguments_end) {
  return {.body = CallBody::json,
          .section_open = "<｜tool▁calls▁begin｜>",
          .open = "<｜tool▁call▁begin｜>",
          .name_open = name_open,
          .name_end = name_end,
          .arguments_end = arguments_end,
          .close = "<｜tool▁call▁end｜>",
          .section_close = "<｜tool▁calls▁end｜>"};
}

CallSyntax dsml_calls(const std::string& section) {
  return {.body = CallBody::pairs,
          .section_open = "<｜DSML｜" + section + ">",
          .open = "<｜DSML｜invoke name=\"",
          .name_end = "\">",
          .key_open = "<｜DSML｜parameter name=\"",
          .key_end = "\" string=\"",
          .value_open = "true\">",
          .json_value_open = "false\">",
          .value_close = "</｜DSML｜parameter>",
          .close = "</｜DSML｜invoke>",
          .section_close = "</｜DSML｜" + section + ">",
          .after_newline = true};
}

std::vector<CallSyntax> call_syntaxes() {
  return {
      // Qwen3
      {.open = "<tool_call>", .close = "</tool_call>", .after_newline = true},
      function_tags(""),
      function_tags("\n"),
      // GLM and Ling
      {.body = CallBody::pairs,
       .open = "<tool_call>",
       .key_open = "<arg_key>",
       .key_end = "</arg_key>",
       .value_open = "<arg_value>",
       .value_close = "</arg_value>",
       .close = "</tool_call>",
       .after_newline = true},
      // DeepSeek V3 and R1, V3.1, V3.2, V4
      deepseek_calls("function<｜tool▁sep｜>", "\n```json", "\n```"),
      deepseek_calls("", "<｜tool▁sep｜>", ""),
      dsml_calls("function_calls"),
      dsml_calls("tool_calls"),
      kimi_call_syntax(),
      // MiniMax M2
      {.body = CallBody::pairs,
       .section_open = "<minimax:tool_call>",
       .open = "<invoke name=\"",
       .name_end = "\">",
       .key_open = "<parameter name=\"",
       .key_end = "\">",
       .value_close = "</parameter>",
       .close = "</invoke>",
       .section_close = "</minimax:tool_call>",
       .after_newline = true},
      // MiniMax M3
      {.body = CallBody::nested_tags,
       .section_open = "]<]minimax[>[<tool_call>",
       .open = "]<]minimax[>[<invoke name=\"",
       .name_end = "\">",
       .key_open = "]<]minimax[>[<",
       .key_end = ">",
       .close = "]<]minimax[>[</invoke>",
       .section_close = "]<]minimax[>[</tool_call>"},
      // Harmony, of gpt-oss
      {.body = CallBody::channels,
       .section_open = "<|start|>",
       .other_open = "<|channel|>",
       .name_open = "to=",
       .name_prefix = "functions.",
       .name_end = "<|message|>",
       .close = "<|end|>",
       .thought_channel = "analysis",
       .call_channel = "commentary",
       .answer_channel = "final",
       .speaker = "assistant",
       .type_open = "<|constrain|>"},
      // Gemma 4
      {.body = CallBody::braces,
       .open = "<|tool_call>",
       .name_open = "call:",
       .name_end = "{",
       .close = "<tool_call|>",
       .quote = "<|\"|>"},
      // Granite 3.1 is told to write the control token, and writes the ordinary text, or just the list.
      {.open = "<|tool_call|>", .other_open = "<tool_call>", .bare_list_open = "[{\"name\":"},
      // Mistral, older and newer
      {.open = "[TOOL_CALLS]", .ids = CallIds::nine_characters},
      {.body = CallBody::json, .open = "[TOOL_CALLS]", .name_end = "[ARGS]"},
      // Llama 3
      {.open = "{\"name\":", .is_bare = true},
  };
}

}  // namespace

CallSyntax kimi_call_syntax() {
  return {.body = CallBody::json,
          .section_open = "<|tool_calls_section_begin|>",
          .open = "<|tool_call_begin|>",
          .name_prefix = "functions.",
          .name_end = "<|tool_call_argument_begin|>",
          .close = "<|tool_call_end|>",
          .section_close = "<|tool_calls_section_end|>",
          .ids = CallIds::numbered};
}

const ReplyTables& reply_tables() {
  static const ReplyTables tables{{{"<mm:think>", "</mm:think>"},
                                   {"<|channel>thought", "<channel|>"},
                                   {"<think>", "</think>"},
                                   {"[THINK]", "[/THINK]"}},
                                  call_syntaxes()};
  return tables;
}

}  // namespace waste::chat
