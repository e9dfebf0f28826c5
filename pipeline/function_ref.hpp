#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace waste::pipeline {

template <class Signature>
class FunctionRef;

/// A callable borrowed for the length of a call. Unlike std::function it never allocates.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  FunctionRef() = default;

  template <class F>
    requires(!std::is_same_v<std::remove_cvref_t<F>, FunctionRef> && std::is_invocable_r_v<Result, const F&, Args...>)
  FunctionRef(const F& callable)
      : target_(std::addressof(callable)), call_([](const void* target, Args... args) -> Result {
          return (*static_cast<const F*>(target))(std::forward<Args>(args)...);
        }) {}

  explicit operator bool() const { return call_ != nullptr; }
  Result operator()(Args... args) const { return call_(target_, std::forward<Args>(args)...); }

 private:
  const void* target_ = nullptr;
  Result (*call_)(const void*, Args...) = nullptr;
};

}  // namespace waste::pipeline
