#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "jinja/limits.hpp"
#include "support/fail.hpp"

namespace waste::jinja {

/// Where Python raises an exception.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  fail(ErrorCode::invalid_argument, message, std::forward<Args>(args)...);
}

/// Where Python has an answer and this library has none.
template <class... Args>
[[noreturn]] void lack(fmt::format_string<Args...> construct, Args&&... args) {
  fail(ErrorCode::unsupported, "{} is not supported", fmt::format(construct, std::forward<Args>(args)...));
}

class Runtime;

/// What a Value points to. Its bytes count against the render's limit for as long as it lives.
class Object {
 public:
  /// Without a runtime it is a constant of the template, which threads share and nothing changes.
  explicit Object(Runtime* runtime);
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object();

  Runtime* runtime() const { return runtime_; }
  std::size_t nesting() const { return nesting_; }
  void grow(std::size_t bytes);
  /// Notes that this holds something nested so deep. Throws past max_nesting.
  void enclose(std::size_t nesting);

 private:
  Runtime* runtime_;
  std::size_t bytes_ = 0;
  std::size_t nesting_ = 0;
};

/// The accounts of one render. It must outlive every value made with it.
class Runtime {
 public:
  Runtime(const Limits& limits, const std::optional<std::tm>& now) : limits_(limits), now_(now) {}

  const Limits& limits() const { return limits_; }
  /// The same throughout a render.
  const std::tm& now();

  void step(std::uint64_t count = 1) {
    steps_ += count;
    if (steps_ > limits_.steps) stop("takes", limits_.steps, "steps");
  }
  void scan(std::size_t bytes) { step(1 + bytes / 16); }
  [[noreturn]] static void stop(std::string_view verb, std::uint64_t limit, std::string_view unit);

  /// A T that lasts until the render ends, by a pointer that does not own it. For objects that can come to hold
  /// themselves.
  template <class T>
  std::shared_ptr<T> make_lasting() {
    auto object = std::make_unique<T>(this);
    std::shared_ptr<T> pointer(std::shared_ptr<void>(), object.get());
    lasting_.push_back(std::move(object));
    return pointer;
  }

  int line = 1;  ///< of what is being evaluated

 private:
  friend class Object;
  Limits limits_;
  std::optional<std::tm> now_;
  std::uint64_t steps_ = 0;
  std::size_t memory_bytes_ = 0;
  std::vector<std::unique_ptr<Object>> lasting_;
};

/// Counts one level of recursion while it lives.
class Descent {
 public:
  explicit Descent(std::size_t& depth) : depth_(++depth) {}
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { --depth_; }

 private:
  std::size_t& depth_;
};

}  // namespace waste::jinja
