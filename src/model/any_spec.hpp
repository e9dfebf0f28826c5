#pragma once

#include <any>
#include <memory>
#include <type_traits>
#include <utility>

namespace waste::model {

class Scope;

/// Holds by value any struct with `std::unique_ptr<Built> declare(const Scope&) const`. The set is open, so that a
/// family can bring a part of its own.
template <class Built>
class AnySpec {
 public:
  template <class Spec>
    requires(!std::is_same_v<Spec, AnySpec> && std::is_aggregate_v<Spec>)
  AnySpec(Spec spec)
      : spec_(std::move(spec)), declare_([](const std::any& held, const Scope& scope) {
          return std::any_cast<const Spec&>(held).declare(scope);
        }) {}

  /// Null if it holds another kind.
  template <class Spec>
  const Spec* get_if() const {
    return std::any_cast<Spec>(&spec_);
  }

  /// Declares what the part needs, and returns it ready to run once those weights are loaded.
  std::unique_ptr<Built> declare(const Scope& scope) const { return declare_(spec_, scope); }

 private:
  std::any spec_;
  std::unique_ptr<Built> (*declare_)(const std::any&, const Scope&);
};

}  // namespace waste::model
