#include "jinja/json_input.hpp"

#include <nlohmann/json.hpp>

#include "jinja/strings.hpp"
#include "support/utf8.hpp"

namespace waste::jinja {
namespace {

class JsonReader {
 public:
  JsonReader(Runtime& runtime, const Variable& variable) : runtime_(runtime), variable_(variable) {}

  Value read(const nlohmann::ordered_json& json, Origin origin) {
    const Descent descent(depth_);
    if (depth_ > max_nesting) Runtime::stop("is given a value nested", max_nesting, "deep");
    if (origin == Origin::client && variable_.trusts && variable_.trusts(pointer_)) origin = Origin::trusted;
    if (json.is_boolean()) return Value::boolean(json.get<bool>(), origin);
    if (json.is_number_unsigned()) return Value::integer(json.get<std::uint64_t>(), origin);
    if (json.is_number_integer()) return Value::integer(json.get<std::int64_t>(), origin);
    if (json.is_number_float()) return Value::real(json.get<double>(), origin);
    if (json.is_string()) return string(json.get_ref<const std::string&>(), origin);
    if (json.is_binary()) {
      const auto number = parse_integer(std::string(json.get_binary().begin(), json.get_binary().end()), 10);
      if (!number) lack("a binary value");
      return Value::integer(*number, origin);
    }
    if (json.is_array()) {
      const Value list = make_sequence(runtime_, Kind::list);
      auto& items = list.as<Sequence>();
      for (const auto& item : json) items.push(member(item, std::to_string(items.size()), origin));
      return list.from(origin);
    }
    if (!json.is_object()) return Value::none(origin);
    const Value dict = make_dict(runtime_);
    for (auto at = json.begin(); at != json.end(); ++at) {
      dict.as<Dict>().set(string(at.key(), origin), member(at.value(), at.key(), origin));
    }
    return dict.from(origin);
  }

 private:
  Value string(const std::string& bytes, Origin origin) {
    return is_valid_utf8(bytes) ? make_string(runtime_, bytes, origin)
                                : make_string(runtime_, repair_utf8(bytes), origin);
  }

  Value member(const nlohmann::ordered_json& json, std::string_view key, Origin origin) {
    const std::size_t length = pointer_.size();
    pointer_ += '/';
    for (const char& c : key) pointer_ += c == '~' ? "~0" : c == '/' ? "~1" : std::string_view(&c, 1);
    Value value = read(json, origin);
    pointer_.resize(length);
    return value;
  }

  Runtime& runtime_;
  const Variable& variable_;
  std::string pointer_;
  std::size_t depth_ = 0;
};

}  // namespace

Value from_json(Runtime& runtime, const Variable& variable) {
  return JsonReader(runtime, variable).read(variable.value.get(), variable.origin);
}

}  // namespace waste::jinja
