#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "server/api_error.hpp"
#include "server/http/http.hpp"
#include "server/reply.hpp"

namespace waste::server {

/// An exchange that keeps the record from which it is counted and logged.
class Call final : public Exchange {
 public:
  /// `on_status` is told before a reply begins.
  Call(Exchange& exchange, std::function<void(int)> on_status)
      : exchange_(exchange), on_status_(std::move(on_status)) {}

  std::string_view method() const override { return exchange_.method(); }
  std::string_view target() const override { return exchange_.target(); }
  std::string_view header(std::string_view name) const override { return exchange_.header(name); }
  std::string read_body(const std::function<void(std::uint64_t)>& reserve) override {
    return exchange_.read_body(reserve);
  }
  bool client_gone() override { return exchange_.client_gone(); }
  void set_header(std::string_view name, std::string_view value) override { exchange_.set_header(name, value); }
  void reply(int status, std::string_view content_type, std::string_view body) override;
  /// Does nothing the second time.
  void begin_stream(std::string_view content_type) override;
  void write(std::string_view bytes) override { exchange_.write(bytes); }

  /// The target without its query and last slashes.
  std::string_view path() const;
  void reply_json(const OrderedJson& body) { reply(200, "application/json", write_json(body)); }
  bool has_begun() const { return has_begun_; }

  void record_failure(const ApiError& error);
  void record_departure();
  bool has_failed() const { return status_ >= 400; }
  /// For a request that generates, to fill in.
  Outcome& outcome() { return outcome_ ? *outcome_ : outcome_.emplace(); }
  std::chrono::duration<double> elapsed() const { return std::chrono::steady_clock::now() - start_; }

  /// It quotes nothing of the body, and so no error's message.
  std::string log_line() const;

 private:
  void begin(int status);

  Exchange& exchange_;
  std::function<void(int)> on_status_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool has_begun_ = false;
  int status_ = 0;  ///< how it ended, which for a stream need not be what the header said
  std::string cause_;
  std::optional<Outcome> outcome_;
};

}  // namespace waste::server
