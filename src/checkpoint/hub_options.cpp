#include "checkpoint/hub_options.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "io/host.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste::checkpoint {
namespace {

/// Without the space that a pasted value brings.
std::string cleaned_setting(std::string value, std::string_view name) {
  value.erase(value.find_last_not_of(" \t\r\n") + 1);
  value.erase(0, value.find_first_not_of(" \t\r\n"));
  if (std::ranges::any_of(value, [](unsigned char c) { return std::iscntrl(c); })) {
    fail(ErrorCode::invalid_argument, "{} holds a control character", name);
  }
  return value;
}

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* set = std::getenv(name);
    if (std::string value = cleaned_setting(set == nullptr ? "" : set, name); !value.empty()) return value;
  }
  return {};
}

/// Where `hf auth login` saves the token.
std::filesystem::path saved_token_file() {
  const std::string home = first_variable({io::home_variable()});
  for (const auto& [variable, below] : {std::pair("HF_TOKEN_PATH", ""), std::pair("HF_HOME", "/token"),
                                        std::pair("XDG_CACHE_HOME", "/huggingface/token"),
                                        std::pair(io::home_variable(), "/.cache/huggingface/token")}) {
    std::string path = first_variable({variable});
    if (path.empty()) continue;
    path += below;
    return path.starts_with("~/") ? path.replace(0, 1, home) : path;
  }
  return {};
}

void add_saved_token(HubOptions& options) {
  std::string disabled = first_variable({"HF_HUB_DISABLE_IMPLICIT_TOKEN"});
  std::ranges::transform(disabled, disabled.begin(), [](unsigned char c) { return std::toupper(c); });
  if (disabled == "1" || disabled == "ON" || disabled == "YES" || disabled == "TRUE") return;
  const std::filesystem::path file = saved_token_file();
  if (std::error_code absent; !std::filesystem::is_regular_file(file, absent)) return;
  options.http.token = cleaned_setting(decode_text(read_file(file, 64 * kib), file.string()), file.string());
  options.token_name = "the token in " + file.string();
}

}  // namespace

HubOptions hub_options_from_environment() {
  HubOptions options;
  if (auto endpoint = first_variable({"HF_ENDPOINT"}); !endpoint.empty()) options.endpoint = std::move(endpoint);
  if (!options.endpoint.starts_with("https://") && !options.endpoint.starts_with("http://")) {
    fail(ErrorCode::invalid_argument, "HF_ENDPOINT must begin with https:// or http://");
  }
  options.http.token = first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (options.http.token.empty()) add_saved_token(options);
  options.http.ca_file = first_variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"});
  options.http.ca_directory = first_variable({"SSL_CERT_DIR"});
  return options;
}

}  // namespace waste::checkpoint
