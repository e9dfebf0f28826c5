#pragma once
// The Jinja of chat templates, as transformers sets it up. docs/templates.md lists what it covers.

#include <ctime>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "jinja/limits.hpp"
#include "jinja/text.hpp"

namespace waste::jinja {

struct Program;

struct Variable {
  std::string name;
  std::reference_wrapper<const nlohmann::ordered_json> value;
  Origin origin = Origin::client;
  /// Optional. Picks the parts of a client's value that the caller wrote or checked, by their JSON pointer, such as
  /// "/3/role". All that such a part holds is trusted.
  std::function<bool(std::string_view pointer)> trusts;
};

struct RenderOptions {
  Limits limits;
  std::optional<std::tm> now;  ///< for strftime_now(); by default the local time
};

/// Immutable, cheap to copy, and safe to render from several threads. Errors start with "NAME line N: ".
class Template {
 public:
  /// Throws ErrorCode::bad_file for wrong syntax, and ErrorCode::unsupported for Jinja that this library lacks.
  Template(std::string_view source, std::string name);

  /// Throws ErrorCode::invalid_argument where Python would raise, raise_exception() included, and at a limit;
  /// ErrorCode::unsupported on reaching something that this library lacks.
  Text render(std::span<const Variable> variables, const RenderOptions& options = {}) const;

  /// Whether the template names this variable anywhere, such as "tools".
  bool mentions(std::string_view variable) const;

 private:
  std::string name_;
  std::shared_ptr<const Program> program_;
};

}  // namespace waste::jinja
