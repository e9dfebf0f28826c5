// For tools/compare/templates.py. Answers each line {"template": ..., "variables": {...}} with a line
// {"spans": [[text, from_client], ...]} or {"error": ..., "unsupported": ...}.

#include <iostream>

#include "tests/jinja/rendering.hpp"
#include "waste/error.hpp"

namespace {

using waste::test::OrderedJson;

OrderedJson answer(const OrderedJson& request) {
  try {
    const auto text = waste::test::render(request.at("template").get<std::string>(), request.at("variables"));
    OrderedJson spans = OrderedJson::array();
    for (const auto& [bytes, origin] : text.spans()) {
      spans.push_back(OrderedJson::array({bytes, origin == waste::jinja::Origin::client}));
    }
    return {{"spans", spans}};
  } catch (const waste::Error& error) {
    return {{"error", error.what()}, {"unsupported", error.code() == waste::ErrorCode::unsupported}};
  }
}

}  // namespace

int main() try {
  for (std::string line; std::getline(std::cin, line);)
    std::cout << answer(OrderedJson::parse(line)) << '\n' << std::flush;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
