#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "cli/flags/flags.hpp"
#include "cli/flags/reply_flags.hpp"
#include "cli/terminal/console.hpp"
#include "support/json.hpp"
#include "waste/engine.hpp"

namespace waste::cli {

/// What `run` and `chat` share: the flags that shape a reply, and making one.
class Replier {
 public:
  enum class Form {
    chat,    ///< messages in the model's chat format
    plain,   ///< text to continue, since the model has no format
    markup,  ///< the same, but with --raw: spellings of control tokens are those tokens
    ids,
  };

  void declare(Flags& flags);
  bool is_raw() const { return raw_; }
  bool has_system() const { return !system_.empty(); }

  void choose_form(const Engine& engine, Console& console, bool is_ids = false);
  Form form() const { return form_; }

  /// The most that a reply may have.
  std::size_t max_tokens() const;
  /// Throws if the flags ask for what this model cannot do.
  void check(const Engine& engine) const;

  /// The system message, if there is one.
  std::vector<Message> opening() const;
  Prompt prompt_for(const Engine& engine, const Conversation& conversation) const;

  /// Throws if the prompt leaves no room for a reply.
  static void require_room(const Engine& engine, const Prompt& prompt);

  /// Prints the reply as it comes, ends the line, and says if a limit cut it. Returns its text.
  std::string reply(const Engine& engine, Session& session, const Prompt& prompt, Console& console,
                    const std::stop_token& stop);

  /// For --stats-json: how the replies ended.
  void add_stats(Json& stats) const;

 private:
  Reply answer(Session& session, const Prompt& prompt, Console& console, const std::stop_token& stop) const;
  /// A continuation, which shows any markup that the model makes.
  Reply go_on(Session& session, const Prompt& prompt, Console& console, const std::stop_token& stop) const;
  void report_end(const Engine& engine, StopReason reason, Console& console);

  GenerateOptions options_;
  ReplyFlags asked_;
  std::size_t given_max_tokens_ = 0;
  std::string system_;
  bool raw_ = false;
  bool wrap_ = true;
  Form form_ = Form::chat;
  std::optional<StopReason> last_reason_;
  std::size_t replies_cut_ = 0;
};

/// Reports the positions that each image takes. Throws at one that the model cannot read.
void note_images(const Engine& engine, std::span<const Image> images, Console& console);

}  // namespace waste::cli
