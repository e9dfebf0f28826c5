#include "jinja/value.hpp"

#include <algorithm>
#include <array>

#include "jinja/comparison.hpp"

namespace waste::jinja {
namespace {

bool all_ascii(std::string_view bytes) {
  unsigned char bits = 0;
  for (const char byte : bytes) bits |= static_cast<unsigned char>(byte);
  return bits < 0x80;
}

}  // namespace

Value Value::missing(const Value& name) { return name.is_string() ? name.retyped(Kind::undefined) : Value(); }

Value Value::boolean(bool truth, Origin origin) { return integer(truth ? 1 : 0, origin).retyped(Kind::boolean); }

Value Value::integer(Integer number, Origin origin) {
  Value value(Kind::integer, nullptr, origin);
  value.integer_ = number;
  return value;
}

Value Value::real(double number, Origin origin) {
  Value value(Kind::real, nullptr, origin);
  value.real_ = number;
  return value;
}

Value Value::constant(std::string_view bytes) {
  auto string = std::make_shared<String>(nullptr);
  string->text.append(bytes, Origin::trusted);
  string->ascii = all_ascii(bytes);
  Value value(Kind::string, std::move(string));
  value.integer_ = bytes.size();
  return value;
}

std::string_view Value::type() const {
  static constexpr std::array<std::string_view, 19> names{
      "Undefined", "NoneType",  "bool",     "int",       "float",       "str",        "Markup",
      "list",      "tuple",     "range",    "dict_keys", "dict_values", "dict_items", "generator",
      "dict",      "Namespace", "function", "Macro",     "loop"};
  return names[static_cast<std::size_t>(kind_)];
}

bool Value::truth() const {
  if (is_integral() || is_string()) return integer_ != 0;
  if (is(Kind::real)) return real_ != 0;
  if (is_indexed() || is_view()) return as<Sequence>().size() != 0;
  if (is(Kind::dict)) return !as<Dict>().entries().empty();
  return !is(Kind::undefined) && !is(Kind::none);
}

Integer Value::whole() const {
  if (!is_integral()) mismatch("an integer");
  return integer_;
}

double Value::number() const {
  if (!is_number()) mismatch("a number");
  return is(Kind::real) ? real_ : static_cast<double>(integer_);
}

TextView Value::text() const {
  if (!is_string()) mismatch("a string");
  return as<String>().text.view().substr(0, static_cast<std::size_t>(integer_));
}

void Value::mismatch(std::string_view wanted) const {
  if (is(Kind::undefined) && object_) {
    const std::string_view name = retyped(Kind::string).bytes();
    if (name.ends_with("()")) reject("{:.80} changes its object, which chat templates may not do", name);
    reject("'{:.80}' is undefined", name);
  }
  reject("expected {}, not {}", wanted, type());
}

Value Value::retyped(Kind kind) const {
  Value copy = *this;
  copy.kind_ = kind;
  return copy;
}

Value Value::from(Origin origin) const {
  Value copy = *this;
  copy.origin_ = either(origin_, origin);
  return copy;
}

StringBuilder::StringBuilder(Runtime& runtime, const Value& start) {
  const TextView text = start.text();
  if (start.object_->runtime() != nullptr && text.size() == start.as<String>().text.bytes().size()) {
    string_ = std::static_pointer_cast<String>(start.object_);
  } else {
    string_ = std::make_shared<String>(&runtime);
    append(text);
  }
}

void StringBuilder::admit(std::string_view bytes) {
  Runtime& runtime = *string_->runtime();
  if (string_->text.bytes().size() + bytes.size() > runtime.limits().text_bytes) {
    Runtime::stop("makes a text of", runtime.limits().text_bytes, "bytes");
  }
  runtime.scan(bytes.size());
  string_->grow(2 * bytes.size());
  string_->ascii = string_->ascii && all_ascii(bytes);
}

void StringBuilder::append(TextView text) {
  admit(text.bytes);
  string_->text.append(text);
}

void StringBuilder::append(std::string_view bytes, Origin origin) {
  admit(bytes);
  string_->text.append(bytes, origin);
}

void StringBuilder::repeat(std::string_view bytes, Integer count, Origin origin) {
  for (; count > 0; --count) append(bytes, origin);
}

Value StringBuilder::finish(Kind kind) const {
  Value value(kind, string_);
  value.integer_ = string_->text.bytes().size();
  return value;
}

Value make_string(Runtime& runtime, TextView text, Kind kind) {
  StringBuilder builder(runtime);
  builder.append(text);
  return builder.finish(kind);
}

Value make_string(Runtime& runtime, std::string_view bytes, Origin origin) {
  StringBuilder builder(runtime);
  builder.append(bytes, origin);
  return builder.finish().from(origin);
}

Value Sequence::at(std::size_t index) const {
  if (range.step == 0) return items_[index];
  return Value::integer(range.start + range.step * static_cast<Integer>(index), range.origin);
}

void Sequence::push(Value item) {
  const std::size_t limit = runtime()->limits().list_items;
  if (items_.size() >= limit) Runtime::stop("makes a list of", limit, "items");
  runtime()->step();
  grow(sizeof(Value));
  enclose(item.nesting());
  items_.push_back(std::move(item));
}

Value make_sequence(Runtime& runtime, Kind kind, const std::vector<Value>& items) {
  auto sequence = std::make_shared<Sequence>(&runtime);
  for (const Value& item : items) sequence->push(item);
  return {kind, std::move(sequence)};
}

std::size_t Dict::position(const Value& key) const {
  if (by_hash_.empty()) {
    if (!key.is_string()) hash(*runtime(), key);
    const auto same = [&](const auto& entry) { return equal(*runtime(), entry.first, key); };
    return std::find_if(entries_.begin(), entries_.end(), same) - entries_.begin();
  }
  for (auto [at, end] = by_hash_.equal_range(hash(*runtime(), key)); at != end; ++at) {
    if (equal(*runtime(), entries_[at->second].first, key)) return at->second;
  }
  return entries_.size();
}

const Value* Dict::find(const Value& key) const {
  const std::size_t at = position(key);
  return at < entries_.size() ? &entries_[at].second : nullptr;
}

void Dict::set(const Value& key, Value value) {
  constexpr std::size_t few = 8;
  enclose(std::max(key.nesting(), value.nesting()));
  if (const std::size_t at = position(key); at < entries_.size()) {
    entries_[at].second = std::move(value);
    return;
  }
  grow(3 * sizeof(Value));
  entries_.emplace_back(key, std::move(value));
  if (entries_.size() <= few) return;
  for (std::size_t at = by_hash_.size(); at < entries_.size(); ++at) {
    by_hash_.emplace(hash(*runtime(), entries_[at].first), at);
  }
}

Value make_dict(Runtime& runtime) { return {Kind::dict, std::make_shared<Dict>(&runtime)}; }

}  // namespace waste::jinja
