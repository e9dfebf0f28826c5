#include <fmt/format.h>

#include <iterator>

#include "server/ollama/ollama.hpp"

namespace waste::server {
namespace {

constexpr int context_version = 1;
constexpr std::size_t bytes_per_number = 3;

}  // namespace

std::string write_ollama_context(const std::vector<Message>& messages) {
  OrderedJson turns = OrderedJson::array();
  for (const Message& message : messages) turns.push_back(OrderedJson::array({message.role, message.text}));
  std::string bytes = write_json(turns);
  bytes.resize((bytes.size() + bytes_per_number - 1) / bytes_per_number * bytes_per_number, ' ');
  std::string numbers = fmt::format("[{}", context_version);
  for (std::size_t at = 0; at < bytes.size(); at += bytes_per_number) {
    unsigned number = 0;
    for (std::size_t i = 0; i < bytes_per_number; ++i)
      number |= unsigned{static_cast<unsigned char>(bytes[at + i])} << (8 * i);
    fmt::format_to(std::back_inserter(numbers), ",{}", number);
  }
  return numbers += ']';
}

std::vector<Message> parse_ollama_context(const Field& context) {
  if (!context) return {};
  const std::vector<Token> numbers = parse_token_ids(context);
  if (numbers.empty()) return {};
  std::string bytes;
  for (std::size_t at = 1; at < numbers.size(); ++at) {
    for (std::size_t i = 0; i < bytes_per_number; ++i) bytes += static_cast<char>(numbers[at] >> (8 * i));
  }
  std::vector<Message> messages;
  try {
    const OrderedJson turns = parse_ordered_json(std::move(bytes), "context");
    for (const OrderedJson& turn : turns) {
      messages.push_back({turn.at(0).get<std::string>(), turn.at(1).get<std::string>(), {}});
    }
  } catch (const std::exception&) {
    messages.clear();
  }
  if (numbers.front() != context_version || messages.empty()) context.refuse("is not one that this server gave");
  return messages;
}

}  // namespace waste::server
