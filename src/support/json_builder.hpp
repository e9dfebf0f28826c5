#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/fail.hpp"
#include "support/json.hpp"

namespace waste {

/// Receives the library's parser events, enforces limits, and builds the tree. The library's own builders take
/// quadratic time: with a callback, in an array's objects, and for ordered_json, in an object's keys.
template <class Tree>
class JsonBuilder final : public Tree::json_sax_t {
 public:
  /// Errors have `code`, and name `source`.
  static Tree parse(std::string_view text, std::string_view source, ErrorCode code, std::size_t most_values) {
    JsonBuilder builder(source, code, most_values);
    Tree::sax_parse(text, static_cast<typename Tree::json_sax_t*>(&builder));
    return std::move(builder.root_);
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(typename Tree::number_integer_t value) override { return add(value); }
  bool number_unsigned(typename Tree::number_unsigned_t value) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(typename Tree::binary_t&) override { return false; }
  bool start_object(std::size_t) override { return open(Tree::object()); }
  bool start_array(std::size_t) override { return open(Tree::array()); }

  bool number_float(double value, const std::string& spelling) override {
    const bool keeps_digits = is_ordered && spelling.find_first_not_of("-0123456789") == std::string::npos;
    return add(keeps_digits ? Tree::binary({spelling.begin(), spelling.end()}) : Tree(value));
  }

  bool key(std::string& value) override {
    open_.back().members.emplace_back(std::move(value), nullptr);
    return true;
  }

  bool end_object() override {
    fill(open_.back().value.template get_ref<typename Tree::object_t&>(), open_.back().members);
    return end_array();
  }

  bool end_array() override {
    Tree value = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(value));
  }

  bool parse_error(std::size_t, const std::string&, const typename Tree::exception& error) override {
    constexpr std::size_t longest_quote = 200;
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);  // the library's "[json.exception…]" tag
    fail(code_, "{} is not valid JSON: {}", source_,
         cause.substr(0, std::min(cause.find("; last read"), longest_quote)));
  }

 private:
  static constexpr bool is_ordered = std::is_same_v<Tree, nlohmann::ordered_json>;
  using Members = std::vector<std::pair<std::string, Tree>>;
  struct Open {
    Tree value;
    Members members;  ///< of an object, until it ends
  };

  JsonBuilder(std::string_view source, ErrorCode code, std::size_t most_values)
      : source_(source), code_(code), most_values_(most_values) {}

  /// A repeated key keeps its first place and its last value.
  static void fill(typename Tree::object_t& object, Members& members) {
    if constexpr (is_ordered) {
      object.reserve(members.size());
      std::map<std::string_view, Tree*> places;
      for (auto& [name, value] : members) {
        if (const auto earlier = places.find(name); earlier != places.end()) {
          *earlier->second = std::move(value);
        } else {
          auto& added = object.emplace_back(std::move(name), std::move(value));
          places.emplace(added.first, &added.second);
        }
      }
    } else {
      for (auto& [name, value] : members) object.insert_or_assign(std::move(name), std::move(value));
    }
  }

  bool open(Tree value) {
    if (open_.size() == max_json_depth) fail(code_, "{} nests deeper than {} levels", source_, max_json_depth);
    open_.push_back({std::move(value), {}});
    return true;
  }

  bool add(Tree value) {
    // A list of token ids is long, and takes far less memory for its length than strings and members do.
    const bool is_id = is_ordered && value.is_number_unsigned() && !open_.empty() && open_.back().value.is_array();
    constexpr std::size_t ids_per_value = 8;
    if ((!is_id || ids_++ % ids_per_value == 0) && ++values_ > most_values_) {
      fail(code_, "{} has more than {} values", source_, most_values_);
    }
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (open_.back().value.is_array()) {
      open_.back().value.push_back(std::move(value));
    } else {
      open_.back().members.back().second = std::move(value);
    }
    return true;
  }

  std::string_view source_;
  ErrorCode code_;
  std::size_t most_values_;
  std::size_t values_ = 0;
  std::size_t ids_ = 0;
  std::vector<Open> open_;
  Tree root_;
};

}  // namespace waste
