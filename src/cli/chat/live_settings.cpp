#include "cli/chat/live_settings.hpp"

#include <fmt/format.h>

#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::cli {
namespace {

bool is_live(const Flag& flag) { return flag.group == "Generation" && !flag.value.empty(); }

std::string flag_for_setting(std::string_view name) {
  const std::string word = replace_all(ascii_lower(trim(name, "-")), "_", "-");
  if (word == "temperature") return "--temp";
  if (word == "num-ctx") return "--ctx";
  if (word == "n" || word == "num-predict") return "--max-tokens";
  return fmt::format("--{}", word);
}

}  // namespace

LiveSettings::LiveSettings(Replier& replier) : replier_(replier) { replier_.declare(flags_); }

std::string LiveSettings::set(std::string_view name, const std::string& value, const Engine& engine) {
  const std::string option = flag_for_setting(name);
  if (option == "--ctx" || option == "--budget") {
    fail(ErrorCode::invalid_argument, "{} cannot be set in a chat; /save FILE, and start again with {} {} --load FILE",
         name, option, value);
  }
  const Flag* flag = flags_.find(option);
  if (flag == nullptr || !is_live(*flag)) {
    fail(ErrorCode::invalid_argument, "{} cannot be set in a chat; /set lists what can", name);
  }
  const Replier before = replier_;
  try {
    flag->set(value);
    replier_.check(engine);
  } catch (const std::runtime_error& error) {
    replier_ = before;
    fail(ErrorCode::invalid_argument, "/set {}: {}", name, error.what());
  }
  changed_[flag->name] = value;
  return flag->name.substr(2);
}

std::string LiveSettings::table() const {
  std::string lines;
  for (const Flag& flag : flags_.all()) {
    if (!is_live(flag) || flag.name == "--system") continue;
    const auto changed = changed_.find(flag.name);
    lines += fmt::format("  {:<22}{}{}\n", fmt::format("{} {}", flag.name.substr(2), flag.value),
                         flag.help.substr(0, flag.help.find(" (default")),
                         changed == changed_.end() ? "" : fmt::format(" (set to {})", changed->second));
  }
  return lines;
}

}  // namespace waste::cli
