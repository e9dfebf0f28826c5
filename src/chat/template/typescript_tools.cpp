#include "chat/template/typescript_tools.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <set>
#include <vector>

namespace waste::chat {
namespace {

/// As Python's str().
std::string python_text(const OrderedJson& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value == true ? "True" : "False";
  return value.is_null() ? "None" : write_json(value, JsonStyle::spaced);
}

/// Its description as whole lines of comment, of which the empty ones stay empty.
std::string description_comment(const OrderedJson& schema, std::string_view indent) {
  const OrderedJson& description = member(schema, "description");
  if (!description.is_string() || description.get_ref<const std::string&>().empty()) return {};
  std::string comment;
  const std::string text = description.get<std::string>() + '\n';
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = text.find('\n', start) + 1;
    if (end - start > 1) comment.append(indent).append("// ");
    comment.append(text, start, end - start);
    start = end;
  }
  return comment;
}

std::string schema_comment(const OrderedJson& schema, std::string_view indent) {
  const bool is_plain = !schema.contains("$ref") && !schema.contains("anyOf") && !schema.contains("enum");
  const OrderedJson type = is_plain ? member(schema, "type") : OrderedJson();
  std::vector<const char*> keywords;
  if (type == "string") keywords = {"maxLength", "minLength", "pattern"};
  if (type == "number" || type == "integer") keywords = {"maximum", "minimum"};
  if (type == "array") keywords = {"maxItems", "minItems"};
  std::vector<std::string> bounds;
  for (const char* key : keywords) {
    if (schema.contains(key)) bounds.push_back(fmt::format("{}: {}", key, python_text(schema[key])));
  }
  const std::string comment = description_comment(schema, indent);
  return bounds.empty() ? comment : fmt::format("{}{}// {}\n", comment, indent, fmt::join(bounds, ", "));
}

/// Writes one function.
class DeclarationWriter {
 public:
  std::optional<std::string> write(const OrderedJson& function) {
    const OrderedJson& parameters = member(function, "parameters");
    std::string argument = object(parameters, "");
    std::string text;
    if (refers_to_root_) {
      const std::vector<std::string> all = fields(parameters, "  ", std::nullopt);
      text = all.empty() ? "interface parameters {}\n"
                         : fmt::format("interface parameters {{\n{}\n}}\n", fmt::join(all, ",\n"));
      argument = "parameters";
    }
    for (const auto& [name, schema] : std::vector(definitions_)) {
      text += description_comment(*schema, "") + fmt::format("interface {} {}\n", name, type(*schema, ""));
    }
    text += description_comment(function, "");
    text += fmt::format("type {} = (_: {}) => any;\n", python_text(member(function, "name")), argument);
    return failed_ ? std::nullopt : std::optional(text);
  }

 private:
  std::string fail() {
    failed_ = true;
    return {};
  }

  std::string type(const OrderedJson& schema, const std::string& indent) {
    if (schema.is_boolean()) return schema == true ? "any" : "null";
    if (!schema.is_object()) return fail();
    if (schema.empty()) return "any";
    if (schema.contains("$ref")) return reference(python_text(schema["$ref"]));
    const OrderedJson& name = member(schema, "type");
    std::vector<std::string> alternatives;
    if (schema.contains("anyOf")) {
      for (const OrderedJson& each : schema["anyOf"]) alternatives.push_back(type(each, indent));
    } else if (schema.contains("enum")) {
      for (const OrderedJson& value : schema["enum"]) {
        alternatives.push_back(value.is_string() ? fmt::format("\"{}\"", python_text(value)) : python_text(value));
      }
    } else if (name.is_array()) {
      for (const OrderedJson& each : name) {
        alternatives.push_back(each == "object" ? "{}" : each == "array" ? "Array<any>" : scalar(each));
      }
    } else {
      return name == "object" ? object(schema, indent) : name == "array" ? array(schema, indent) : scalar(name);
    }
    return fmt::format("{}", fmt::join(alternatives, " | "));
  }

  std::string scalar(const OrderedJson& name) {
    return name == "integer" ? "number" : name.is_string() ? name.get<std::string>() : fail();
  }

  std::string reference(const std::string& path) {
    refers_to_root_ = refers_to_root_ || path == "#";
    if (path == "#") return "parameters";
    const std::string name = path.substr(path.rfind('/') + 1);
    return path.starts_with("#/$defs/") && defined_.contains(name) ? name : fail();
  }

  std::string array(const OrderedJson& schema, const std::string& indent) {
    const OrderedJson& item = member(schema, "items");
    if (item.empty() || item == false) return "Array<any>";
    const std::string inner = indent + "  ";
    const std::string comment = schema_comment(item, inner);
    if (comment.empty()) return fmt::format("Array<{}>", type(item, indent));
    return fmt::format("Array<\n{}{}{}\n{}>", comment, inner, type(item, inner), indent);
  }

  std::string object(const OrderedJson& schema, const std::string& indent) {
    for (const auto& definition : member(schema, "$defs").items()) {
      if (defined_.insert(definition.key()).second) definitions_.emplace_back(definition.key(), &definition.value());
    }
    const std::string inner = indent + "  ";
    std::vector<std::string> all = fields(schema, inner, true);
    for (std::string& optional : fields(schema, inner, false)) all.push_back(std::move(optional));
    if (const OrderedJson& others = member(schema, "additionalProperties"); !others.is_null()) {
      all.push_back(fmt::format("{}[k: string]: {}", inner, others == false ? "never" : type(others, inner)));
    }
    return all.empty() ? "{}" : fmt::format("{{\n{}\n{}}}", fmt::join(all, ",\n"), indent);
  }

  /// The required properties, the optional ones, or all.
  std::vector<std::string> fields(const OrderedJson& schema, const std::string& indent, std::optional<bool> required) {
    std::set<std::string> needed;
    for (const OrderedJson& name : member(schema, "required")) needed.insert(python_text(name));
    std::vector<std::string> written;
    for (const auto& property : member(schema, "properties").items()) {
      const bool is_needed = needed.contains(property.key());
      if (required.value_or(is_needed) != is_needed) continue;
      std::string comment = schema_comment(property.value(), indent);
      if (const OrderedJson& usual = member(property.value(), "default"); !usual.is_null()) {
        comment +=
            fmt::format("{}// Default: {}\n", indent, usual.is_string() ? write_json(usual) : python_text(usual));
      }
      written.push_back(fmt::format("{}{}{}{}: {}", comment, indent, property.key(), is_needed ? "" : "?",
                                    type(property.value(), indent)));
    }
    return written;
  }

  std::vector<std::pair<std::string, const OrderedJson*>> definitions_;
  std::set<std::string> defined_;
  bool refers_to_root_ = false;
  bool failed_ = false;
};

}  // namespace

std::optional<std::string> typescript_tools(const OrderedJson& tools) {
  std::string declarations;
  for (const OrderedJson& tool : tools) {
    const OrderedJson& function = member(tool, "function");
    const auto written = function.is_object() ? DeclarationWriter().write(function) : std::nullopt;
    if (!written) return std::nullopt;
    declarations += *written;
  }
  if (declarations.empty()) return std::nullopt;
  return fmt::format("# Tools\n\n## functions\nnamespace functions {{\n{}}}\n", declarations);
}

}  // namespace waste::chat
