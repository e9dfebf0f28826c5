#include "jinja/runtime.hpp"

#include <algorithm>
#include "io/host.hpp"

namespace waste::jinja {

Object::Object(Runtime* runtime) : runtime_(runtime) {
  constexpr std::size_t typical_bytes = 160;
  grow(typical_bytes);
  if (runtime_ != nullptr) runtime_->step(4);
}

Object::~Object() {
  if (runtime_ != nullptr) runtime_->memory_bytes_ -= bytes_;
}

void Object::grow(std::size_t bytes) {
  if (runtime_ == nullptr) return;
  const std::size_t limit = runtime_->limits_.memory_bytes;
  if (bytes > limit - runtime_->memory_bytes_) Runtime::stop("holds", limit, "bytes of values");
  runtime_->memory_bytes_ += bytes;
  bytes_ += bytes;
}

void Object::enclose(std::size_t nesting) {
  if (nesting >= max_nesting) Runtime::stop("nests a value", max_nesting, "deep");
  nesting_ = std::max(nesting_, nesting + 1);
}

const std::tm& Runtime::now() {
  if (!now_) now_ = io::local_time(std::time(nullptr));
  return *now_;
}

void Runtime::stop(std::string_view verb, std::uint64_t limit, std::string_view unit) {
  reject("stopped, because the template {} more than {} {}; it is faulty, or its input is too large", verb, limit,
         unit);
}

}  // namespace waste::jinja
