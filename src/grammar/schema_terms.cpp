#include "grammar/schema_terms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>

#include "waste/error.hpp"

namespace waste::grammar {
namespace {

std::optional<std::string> place_of(const OrderedJson& wanted, const OrderedJson& within) {
  if (&wanted == &within) return "";
  if (!within.is_structured()) return std::nullopt;
  for (const auto& item : within.items()) {
    if (const auto place = place_of(wanted, item.value())) return fmt::format("/{}{}", item.key(), *place);
  }
  return std::nullopt;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned byte = 0;
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           std::from_chars(&text[at + 1], &text[at + 2] + 1, byte, 16).ptr == &text[at + 2] + 1;
    decoded += is_escape ? static_cast<char>(byte) : text[at];
    if (is_escape) at += 2;
  }
  return decoded;
}

/// A branch, and the schemas that it has yet to take in, each with the number of references that led to it.
struct OpenBranch {
  Branch branch;
  std::vector<std::pair<const OrderedJson*, std::size_t>> pending;
};

}  // namespace

void SchemaDocument::refuse(const OrderedJson& term, std::string_view keyword, std::string_view complaint) const {
  refuse(fmt::format("\"{}\" at #{} {}", keyword, place_of(term, root_).value_or(""), complaint));
}

void SchemaDocument::refuse(std::string_view complaint) const {
  throw Error(ErrorCode::invalid_argument, fmt::format("{}: {}", field_, complaint), field_);
}

void SchemaDocument::spend(std::size_t work) {
  constexpr std::size_t most_work = 200'000;
  work_ += work;
  if (work_ > most_work) refuse("it is too large, or its \"anyOf\" and \"oneOf\" have too many combinations");
}

const OrderedJson& SchemaDocument::referred_to(const OrderedJson& term) const {
  const OrderedJson& reference = member(term, "$ref");
  if (reference.is_string() && reference.get_ref<const std::string&>().starts_with('#')) {
    try {
      return root_.at(OrderedJson::json_pointer(percent_decoded(reference.get<std::string>().substr(1))));
    } catch (const OrderedJson::exception&) {
      refuse(term, "$ref", fmt::format("names {}, which is not a place in the schema", write_json(reference)));
    }
  }
  refuse(term, "$ref", "must be a place in the same schema, such as \"#/$defs/name\"");
}

const OrderedJson& SchemaDocument::list(const OrderedJson& term, const char* keyword) const {
  const OrderedJson& schemas = member(term, keyword);
  if (term.contains(keyword) && (!schemas.is_array() || schemas.empty())) {
    refuse(term, keyword, "must be a list of schemas");
  }
  return schemas;
}

std::vector<Branch> SchemaDocument::branches(const Terms& terms) {
  constexpr std::size_t most_references = 32;
  std::vector<Branch> found;
  std::vector<OpenBranch> open(1);
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) open[0].pending.emplace_back(*term, 0);

  while (!open.empty()) {
    OpenBranch current = std::move(open.back());
    open.pop_back();
    spend(1 + (current.branch.terms.size() + current.pending.size()) / 8);
    if (current.pending.empty()) {
      found.push_back(std::move(current.branch));
      continue;
    }
    const auto [term, references] = current.pending.back();
    current.pending.pop_back();
    if (!term->is_object() && !term->is_boolean()) {
      refuse(fmt::format("#{} must be a schema: an object, true or false", place_of(*term, root_).value_or("")));
    }
    const OrderedJson& negated = member(*term, "not");
    if (*term == false || negated == true || negated == OrderedJson::object()) continue;

    if (term->is_object() && std::ranges::count(current.branch.terms, term) == 0) current.branch.terms.push_back(term);
    const OrderedJson& all = list(*term, "allOf");
    for (auto part = all.rbegin(); part != all.rend(); ++part) current.pending.emplace_back(&*part, references);
    if (term->contains("$ref")) {
      if (references == most_references) refuse(*term, "$ref", "leads back to itself with no value between");
      current.pending.emplace_back(&referred_to(*term), references + 1);
    }

    const OrderedJson& any = list(*term, "anyOf");
    const OrderedJson& one = list(*term, "oneOf");
    for (std::size_t i = std::max<std::size_t>(any.size(), 1); i > 0; --i) {
      for (std::size_t j = std::max<std::size_t>(one.size(), 1); j > 0; --j) {
        spend(1 + (current.branch.terms.size() + current.pending.size()) / 8);
        OpenBranch& next = open.emplace_back(current);
        if (!any.empty()) next.pending.emplace_back(&any[i - 1], references);
        if (one.empty()) continue;
        next.pending.emplace_back(&one[j - 1], references);
        next.branch.choices.emplace_back(term, j - 1);
      }
    }
  }
  return found;
}

}  // namespace waste::grammar
