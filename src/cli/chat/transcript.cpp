#include "cli/chat/transcript.hpp"

#include <algorithm>
#include <iterator>

namespace waste::cli {
namespace {

bool starts_turn(const Message& message) { return message.role == "user"; }

}  // namespace

std::size_t Transcript::turns() const { return std::ranges::count_if(messages, starts_turn); }

Conversation Transcript::view(std::size_t dropped) const {
  Conversation conversation;
  std::size_t turn = 0;
  for (const Message& message : messages) {
    if (starts_turn(message)) ++turn;
    if (turn == 0 || turn > dropped) conversation.messages.push_back(message);
  }
  return conversation;
}

std::string Transcript::system() const {
  return !messages.empty() && messages.front().role == "system" ? messages.front().text : "";
}

void Transcript::set_system(const std::string& text) {
  if (!messages.empty() && messages.front().role == "system") messages.erase(messages.begin());
  if (!text.empty()) messages.insert(messages.begin(), {"system", text, {}});
}

std::vector<Message> Transcript::take_last_turn() {
  const auto last = std::find_if(messages.rbegin(), messages.rend(), starts_turn);
  if (last == messages.rend()) return {};
  const auto first = std::prev(last.base());
  std::vector<Message> turn(std::make_move_iterator(first), std::make_move_iterator(messages.end()));
  messages.erase(first, messages.end());
  if (turns_dropped >= turns()) turns_dropped = 0;
  return turn;
}

std::size_t Transcript::turns_to_drop(std::size_t context, std::size_t reply_room,
                                      const std::function<std::size_t(const Conversation&)>& positions) const {
  const auto fewest_for = [&](std::size_t room, std::size_t least, std::size_t most) {
    while (least < most) {
      const std::size_t middle = least + (most - least) / 2;
      if (positions(view(middle)) <= room) {
        most = middle;
      } else {
        least = middle + 1;
      }
    }
    return least;
  };
  if (positions(view()) <= context - reply_room) return turns_dropped;
  const std::size_t earlier_turns = turns() - 1;
  const std::size_t needed = fewest_for(context - reply_room, turns_dropped, earlier_turns);
  return needed == earlier_turns ? needed : fewest_for(context / 2, needed, earlier_turns - 1);
}

}  // namespace waste::cli
