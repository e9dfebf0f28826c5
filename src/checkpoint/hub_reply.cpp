#include "checkpoint/hub_reply.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "checkpoint/safetensors.hpp"

namespace waste::checkpoint {
namespace {

constexpr std::uint64_t longest_pause_s = 600;

std::string advice_on_token(const HubOptions& options) {
  if (options.http.token.empty()) return "run `hf auth login` or set HF_TOKEN";
  if (!keeps_secrets(options.endpoint)) {
    return fmt::format("make HF_ENDPOINT https://, since {} is never sent over plain HTTP", options.token_name);
  }
  return fmt::format("check that {} is valid and may read it", options.token_name);
}

std::string advice_on_refusal(long status, const std::string& code, const HubOptions& options) {
  if (code == "RevisionNotFound") return "; check the revision after the @";
  if (code == "GatedRepo") return "; accept the model's terms on its page, and " + advice_on_token(options);
  if (status == 402) return "; run the same command again when the download allowance is renewed";
  if (status == 401 || status == 403 || code == "RepoNotFound") {
    return "; check the name and, if the model is private or gated, " + advice_on_token(options);
  }
  return {};
}

}  // namespace

std::optional<std::uint64_t> whole_number(const std::string& text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::string entity_tag(const HttpReply& reply) {
  // The hub gives a large file's hash as it redirects; the tag of the store that it redirects to may vary.
  std::string tag = reply.header_on_the_way("X-Linked-ETag");
  if (tag.empty()) tag = reply.header("ETag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase_if(tag, [](unsigned char c) { return c == '"' || c < ' ' || c > '~'; });
  return tag;
}

bool is_from_store(const HttpReply& reply, const HubOptions& options) {
  // A redirect that stays with the hub, as for a renamed model, names no linked file.
  if (!reply.header("X-Error-Code").empty() || !reply.was_redirected()) return false;
  return !reply.header_on_the_way("X-Linked-Size").empty() || !reply.url().starts_with(options.endpoint + "/");
}

std::chrono::seconds asked_pause(const HttpReply& reply) {
  std::uint64_t seconds = whole_number(reply.header("Retry-After")).value_or(0);
  std::string limit = reply.header("RateLimit");  // "resolvers";r=0;t=SECONDS
  std::erase(limit, ' ');
  if (const auto at = limit.rfind(";t="); seconds == 0 && reply.status() == 429 && at != std::string::npos) {
    std::from_chars(limit.data() + at + 3, limit.data() + limit.size(), seconds);
  }
  return std::chrono::seconds(std::min(seconds, longest_pause_s));
}

std::string describe_failure(const HttpReply& reply, const HubOptions& options) {
  if (reply.failure != HttpReply::Failure::none) return reply.cause;
  const long status = reply.status();
  if (status < 300) return "the reply was empty";
  if (is_from_store(reply, options)) return fmt::format("the store that the hub redirects to answered HTTP {}", status);
  const std::string code = reply.header("X-Error-Code");
  std::string text = fmt::format("the server answered HTTP {}", status);
  if (!code.empty()) text += ", " + printable(code);
  if (const std::string said = reply.header("X-Error-Message"); !said.empty()) {
    constexpr std::size_t longest_message = 600;
    text += fmt::format(": \"{}\"", printable(said, longest_message));
  }
  return text + advice_on_refusal(status, code, options);
}

}  // namespace waste::checkpoint
