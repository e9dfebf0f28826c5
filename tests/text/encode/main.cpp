// For tools/compare/tokenizer_ids.py. usage: encode-text DIRECTORY
// Answers each line, a JSON string, with its ids as markup and as plain text, and with the former decoded.

#include <iostream>
#include <nlohmann/json.hpp>

#include "tests/text/vocabularies.hpp"

int main(int argc, char** argv) try {
  using namespace waste;
  const auto vocabulary = text::Vocabulary::load(argc > 1 ? argv[1] : ".");
  const auto start = vocabulary.start_tokens();
  for (std::string line; std::getline(std::cin, line);) {
    const auto given = nlohmann::json::parse(line).get<std::string>();
    const auto ids = test::encoded(vocabulary, given, text::Mode::markup);
    const nlohmann::json answer{{"start", std::vector(start.begin(), start.end())},
                                {"markup", ids},
                                {"plain", test::encoded(vocabulary, given)},
                                {"decoded", test::decoded_whole(vocabulary, ids)}};
    std::cout << answer.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
