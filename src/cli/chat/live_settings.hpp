#pragma once

#include <map>
#include <string>
#include <string_view>

#include "cli/flags/flags.hpp"
#include "cli/inference/replier.hpp"

namespace waste::cli {

/// The flags that shape a reply, as a chat's /set changes them.
class LiveSettings {
 public:
  explicit LiveSettings(Replier& replier);

  /// `name` is a flag's, with or without dashes, or Ollama's for it. Returns the flag's. Throws, having changed
  /// nothing, at a wrong name or value.
  std::string set(std::string_view name, const std::string& value, const Engine& engine);
  /// A line for each setting.
  std::string table() const;

 private:
  Replier& replier_;
  Flags flags_;
  std::map<std::string, std::string> changed_;
};

}  // namespace waste::cli
