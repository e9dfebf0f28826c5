// Answers a question with the help of a tool, showing the model's reasoning and calls as they come.
// usage: tool_loop MODEL PROMPT

#include <ctime>
#include <exception>
#include <iostream>
#include <string>
#include <waste/engine.hpp>

namespace {

std::string run_tool(const waste::ToolCall& call) {
  return call.name == "unix_time" ? std::to_string(std::time(nullptr)) : "There is no such tool.";
}

void show(const waste::ReplyEvent& event) {
  std::cerr << event.reasoning;
  std::cout << event.text << std::flush;
  for (const waste::ToolCall& call : event.calls) std::cerr << "[" << call.name << " " << call.arguments << "]\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: tool_loop MODEL PROMPT\n";
    return 2;
  }
  const waste::Engine engine(argv[1]);
  waste::Session session(engine);
  waste::Conversation conversation{.messages = {{.role = "user", .text = argv[2]}},
                                   .tools = {{.name = "unix_time", .description = "The seconds since 1970"}},
                                   .thinking = true};
  for (int round = 0; round < 4; ++round) {
    const waste::Reply reply = session.reply(conversation, {.max_tokens = 256}, show);
    if (reply.reason == waste::StopReason::max_tokens) std::cerr << "[cut short]\n";
    if (reply.reason != waste::StopReason::tool_calls) break;
    conversation.messages.push_back(reply.message());
    for (const waste::ToolCall& call : reply.calls) {
      conversation.messages.push_back({.role = "tool", .text = run_tool(call), .call_id = call.id});
    }
  }
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
