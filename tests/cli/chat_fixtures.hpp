#pragma once

#include "cli/chat/saved_chat.hpp"
#include "tests/cli/fixtures.hpp"
#include "waste/engine.hpp"

namespace waste::test {

inline Arguments brief_chat() { return {"chat", shared_model(), "-n", "6", "--ignore-end", "--batch", "1"}; }

inline std::vector<Message> saved_messages(const std::filesystem::path& file) {
  Session session{Engine(shared_model(), {.context = 65536})};
  return cli::decode_conversation(session.load(file), "the note").messages;
}

inline Arguments saved_user_texts(const std::filesystem::path& file) {
  Arguments texts;
  for (const Message& message : saved_messages(file)) {
    if (message.role == "user") texts.push_back(message.text);
  }
  return texts;
}

}  // namespace waste::test
