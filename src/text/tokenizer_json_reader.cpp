#include "text/tokenizer_json_reader.hpp"

#include <nlohmann/json.hpp>
#include <vector>

#include "support/fail.hpp"

namespace waste::text {
namespace {

class TokenizerSax final : public Json::json_sax_t {
 public:
  TokenizerSax(Json& root, TokenizerLists& lists, const std::string& source)
      : root_(root), lists_(lists), source_(source) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t&) override { return add(value); }
  bool binary(binary_t&) override { return false; }

  bool number_unsigned(number_unsigned_t value) override {
    if (list_ != List::vocab) return add(value);
    if (value >= max_tokens) malformed();
    lists_.vocab.set(value, key_);
    return true;
  }

  /// A merge is "left right" in older files, and ["left", "right"] in newer ones.
  bool string(string_t& value) override {
    if (list_ != List::merges && list_ != List::pair) return add(std::move(value));
    const std::size_t space = list_ == List::merges ? value.find(' ') : std::string::npos;
    if (space != std::string::npos) value[space] = TokenizerLists::within_merge;
    lists_.merges += value;
    lists_.merges += list_ == List::pair ? TokenizerLists::within_merge : TokenizerLists::after_merge;
    return true;
  }

  bool key(string_t& value) override {
    key_ = value;
    return true;
  }

  bool start_object(std::size_t) override { return enters("vocab", List::vocab) || add(Json::object()); }
  bool start_array(std::size_t) override {
    if (enters("vocab", List::vocab))
      fail(ErrorCode::unsupported, "{} uses the model Unigram, which is not supported", source_);
    if (list_ != List::merges) return enters("merges", List::merges) || add(Json::array());
    list_ = List::pair;
    lists_.merges += TokenizerLists::after_merge;
    return true;
  }

  bool end_object() override { return end_array(); }
  bool end_array() override {
    if (list_ == List::none) open_.pop_back();
    if (list_ == List::pair) lists_.merges.back() = TokenizerLists::after_merge;
    list_ = list_ == List::pair ? List::merges : List::none;
    return true;
  }

  bool parse_error(std::size_t position, const std::string&, const Json::exception&) override {
    fail(ErrorCode::bad_file, "{} is not valid JSON at byte {}", source_, position);
  }

 private:
  enum class List { none, vocab, merges, pair };

  bool enters(std::string_view name, List list) {
    if (list_ != List::none || open_.size() != 2 || section_ != "model" || key_ != name) return false;
    list_ = list;
    return true;
  }

  bool add(Json value) {
    if (list_ != List::none) malformed();
    if (open_.size() == 1) section_ = key_;
    Json& place = open_.empty()              ? root_
                  : open_.back()->is_array() ? open_.back()->emplace_back()
                                             : (*open_.back())[key_];
    place = std::move(value);
    if (place.is_structured()) open_.push_back(&place);
    if (open_.size() > max_json_depth)
      fail(ErrorCode::bad_file, "{} nests deeper than {} levels", source_, max_json_depth);
    return true;
  }

  [[noreturn]] void malformed() const {
    fail(ErrorCode::bad_file, "{} has a malformed entry in model.{}", source_,
         list_ == List::vocab ? "vocab" : "merges");
  }

  Json& root_;
  TokenizerLists& lists_;
  const std::string& source_;
  std::vector<Json*> open_;
  std::string section_;  ///< the top-level key being read
  std::string key_;
  List list_ = List::none;
};

}  // namespace

Json read_tokenizer_json(std::string_view text, const std::string& source, TokenizerLists& lists) {
  Json root;
  TokenizerSax sax(root, lists, source);
  Json::sax_parse(text, static_cast<Json::json_sax_t*>(&sax));
  return root;
}

}  // namespace waste::text
