// Streams a model's answer to one prompt.
// usage: stream MODEL PROMPT

#include <exception>
#include <iostream>
#include <vector>
#include <waste/engine.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: stream MODEL PROMPT\n";
    return 2;
  }
  const waste::Engine engine(argv[1]);
  const waste::Tokenizer& tokenizer = engine.tokenizer();
  waste::Session session(engine);
  waste::GenerateOptions options{.max_tokens = 32};

  if (tokenizer.has_chat_format()) {
    const std::vector<waste::Message> messages{{.role = "user", .text = argv[2]}};
    session.prefill(tokenizer.chat_prompt(messages));
    options.stop_tokens = tokenizer.chat_stop_tokens();
  } else {
    waste::Prompt prompt{.tokens = tokenizer.start_tokens()};
    for (const waste::Token token : tokenizer.encode(argv[2])) prompt.tokens.push_back(token);
    session.prefill(prompt);
  }
  session.generate(options, [](const waste::Piece& piece) { std::cout << piece.text << std::flush; });
  std::cout << '\n';
  std::cerr << engine.stats().tokens << " tokens\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
