#include "jinja/template.hpp"

#include <algorithm>
#include <utility>

#include "jinja/evaluator.hpp"
#include "jinja/globals.hpp"
#include "jinja/json_input.hpp"
#include "jinja/parser.hpp"

namespace waste::jinja {
namespace {

/// On one line, though the message may quote a template or a client.
[[noreturn]] void fail_at(const std::string& name, int line, const Error& error) {
  std::string message = error.what();
  std::ranges::replace_if(message, [](unsigned char c) { return c < ' '; }, ' ');
  fail(error.code(), "{} line {}: {}", name, line, message);
}

}  // namespace

Template::Template(std::string_view source, std::string name) : name_(std::move(name)) {
  int line = 1;
  try {
    program_ = std::make_shared<const Program>(parse(source, line));
  } catch (const Error& error) {
    fail_at(name_, line, error);
  }
}

Text Template::render(std::span<const Variable> variables, const RenderOptions& options) const {
  Runtime runtime(options.limits, options.now);
  try {
    std::vector<Value> context(program_->names.size());
    for (const auto& [name, number] : program_->names) context[number] = global(runtime, name);
    for (const Variable& variable : variables) {
      const auto found = program_->names.find(variable.name);
      if (found != program_->names.end()) context[found->second] = from_json(runtime, variable);
    }
    return evaluate(*program_, context, runtime);
  } catch (const Error& error) {
    fail_at(name_, runtime.line, error);
  }
}

bool Template::mentions(std::string_view variable) const { return program_->names.contains(variable); }

}  // namespace waste::jinja
