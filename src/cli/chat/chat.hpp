#pragma once

#include <filesystem>
#include <span>

#include "cli/flags/engine_flags.hpp"
#include "cli/inference/replier.hpp"
#include "cli/terminal/console.hpp"

namespace waste::cli {

/// What `chat` does, and `run` when it has no prompt: the flags that only a conversation has, and holding one.
class Chat {
 public:
  void declare(Flags& flags);
  bool loads_conversation() const { return !saved_.empty(); }

  /// Opens the model, and converses until the input ends. The images go with the first message.
  void hold(EngineFlags& engine_flags, Replier& replier, std::span<const std::filesystem::path> image_files,
            Console& console) const;

 private:
  std::filesystem::path saved_;
  bool keeps_history_ = true;
};

}  // namespace waste::cli
