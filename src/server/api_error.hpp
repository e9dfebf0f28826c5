#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace waste::server {

enum class Protocol { openai, anthropic };

/// A request that is answered with an error.
class ApiError : public std::runtime_error {
 public:
  /// `param` is the path of the field at fault, and `code` a word that clients test for. Either may be empty.
  ApiError(int status, const std::string& message, std::string param = {}, std::string code = {})
      : std::runtime_error(message), status_(status), param_(std::move(param)), code_(std::move(code)) {}

  /// What the library's or any other exception means to a client.
  static ApiError from(const std::exception& error);

  int status() const { return status_; }
  const std::string& param() const { return param_; }
  const std::string& code() const { return code_; }
  /// As JSON.
  std::string body(Protocol protocol) const;

 private:
  int status_;
  std::string param_;
  std::string code_;
};

}  // namespace waste::server
