// Streams a model's answer to one message.
// usage: stream MODEL PROMPT

#include <exception>
#include <iostream>
#include <waste/engine.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: stream MODEL PROMPT\n";
    return 2;
  }
  const waste::Engine engine(argv[1]);
  waste::Session session(engine);
  session.reply({.messages = {{.role = "user", .text = argv[2]}}}, {.max_tokens = 32},
                [](const waste::ReplyEvent& event) { std::cout << event.text << std::flush; });
  std::cout << '\n';
  std::cerr << engine.stats().tokens << " tokens\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
