#include "server/api_error.hpp"

#include <nlohmann/json.hpp>

#include "support/ordered_json.hpp"
#include "waste/error.hpp"

namespace waste::server {
namespace {

const char* error_type(int status, Protocol protocol) {
  const bool anthropic = protocol == Protocol::anthropic;
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 404) return "not_found_error";
  if (status == 413 && anthropic) return "request_too_large";
  if (status == 429) return "rate_limit_error";
  if (status == 503) return "overloaded_error";
  if (status >= 500) return anthropic ? "api_error" : "engine_error";
  return "invalid_request_error";
}

}  // namespace

ApiError ApiError::from(const std::exception& error) {
  if (const auto* api = dynamic_cast<const ApiError*>(&error)) return *api;
  const auto* library = dynamic_cast<const Error*>(&error);
  const ErrorCode code = library != nullptr ? library->code() : ErrorCode::io;
  if (code == ErrorCode::context_full) return {400, error.what(), {}, "context_length_exceeded"};
  if (code == ErrorCode::cancelled) return {503, "the server is shutting down"};
  if (library != nullptr && !library->field().empty()) {
    const std::string& field = library->field();
    return {400, error.what(), field == "required_tool" || field.starts_with("allowed_tools") ? "tool_choice" : field};
  }
  return {code == ErrorCode::invalid_argument || code == ErrorCode::unsupported ? 400 : 500, error.what()};
}

std::string ApiError::body(Protocol protocol) const {
  OrderedJson error{{"message", what()}, {"type", error_type(status_, protocol)}};
  if (protocol == Protocol::anthropic) return write_json({{"type", "error"}, {"error", error}});
  error["param"] = param_.empty() ? OrderedJson() : OrderedJson(param_);
  error["code"] = code_.empty() ? OrderedJson() : OrderedJson(code_);
  return write_json({{"error", error}});
}

}  // namespace waste::server
