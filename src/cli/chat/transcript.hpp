#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "waste/conversation.hpp"

namespace waste::cli {

/// All of a chat's messages. A turn is a user's message and what follows it. The oldest turns may be out of the model's
/// view, for want of room.
struct Transcript {
  std::vector<Message> messages;
  std::size_t turns_dropped = 0;

  std::size_t turns() const;
  /// The system message, and the turns after the first `dropped`.
  Conversation view(std::size_t dropped) const;
  Conversation view() const { return view(turns_dropped); }

  std::string system() const;
  /// Empty text removes it.
  void set_system(const std::string& text);

  /// Removes the last turn, and returns its messages: none if there is no turn.
  std::vector<Message> take_last_turn();

  /// How many turns must be out of view for the last one to get a reply of `reply_room` positions. Since dropping any
  /// means computing all the rest again, it frees half of the context if it can do that and keep the turn before.
  std::size_t turns_to_drop(std::size_t context, std::size_t reply_room,
                            const std::function<std::size_t(const Conversation&)>& positions) const;
};

}  // namespace waste::cli
