#include "cli/flags/reply_flags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/ordered_json.hpp"
#include "support/sizes.hpp"
#include "support/text_file.hpp"

namespace waste::cli {
namespace {

std::string read_schema(const std::string& file) {
  std::string schema = decode_text(read_file(file, 4 * mib), file);
  parse_ordered_json(schema, file);  // here, a mistake is named by its file, and before a model is loaded
  return schema;
}

}  // namespace

void ReplyFlags::declare(Flags& flags) {
  flags.add_choice("--think", "Reason before answering, if the model can (default off)", thinking_,
                   {{"on", true}, {"off", false}});
  flags.add_text("--effort", "LEVEL", "How hard to think, for a model that is told; implies --think on", effort_);
  flags.group("Options");
  flags.add("--schema", "FILE", "A JSON Schema that the reply is held to",
            [this](const std::string& file) { schema_ = read_schema(file); });
}

Conversation ReplyFlags::applied_to(Conversation conversation, const ChatFormat& format) const {
  if (!effort_.empty() && std::ranges::count(format.efforts, effort_) == 0) {
    fail(ErrorCode::invalid_argument, "--effort {}",
         format.efforts.empty() ? "is not among what this model can be told; --think-budget limits its reasoning"
                                : fmt::format("must be one of {} for this model", fmt::join(format.efforts, ", ")));
  }
  conversation.thinking = thinking_.value_or(!effort_.empty());
  conversation.effort = effort_;
  conversation.schema = schema_;
  return conversation;
}

}  // namespace waste::cli
