#include "grammar/member_orders.hpp"

#include <algorithm>

#include "grammar/shape.hpp"

namespace waste::grammar {
namespace {

std::string from_first_members(std::vector<std::string> firsts, const MemberList& members) {
  const bool has_required = std::ranges::any_of(members.named, &MemberList::Named::is_required);
  if (firsts.empty() || (members.may_be_empty && !has_required)) firsts.emplace_back();
  return one_of(firsts);
}

}  // namespace

std::string in_order(Rules& rules, const MemberList& members) {
  std::vector<std::string> firsts;
  std::string rest;  // what may follow the member in hand
  if (!members.other.empty()) {
    const std::string another = sequence({members.separator, members.other});
    const std::size_t most = members.most_others;
    firsts.push_back(sequence({members.other, repeated(another, 0, most == unbounded ? most : most - 1)}));
    rest = repeated(another, 0, most);
  }
  for (auto member = members.named.rbegin(); member != members.named.rend(); ++member) {
    if (member->is_required) firsts.clear();
    firsts.push_back(sequence({member->rule, rest}));
    const std::string after_another = sequence({members.separator, member->rule});
    rest = rules.add(sequence({member->is_required ? after_another : maybe(after_another), rest}));
  }
  return from_first_members(std::move(firsts), members);
}

std::string in_any_order(Rules& rules, const MemberList& members) {
  constexpr std::size_t most_all_counted = 4;
  constexpr std::size_t most_counted = 6;
  std::vector<std::string> counted;
  std::vector<std::string> free;
  std::size_t required = 0;  // as a subset of `counted`
  for (const auto& [rule, is_required] : members.named) {
    if (is_required && counted.size() == most_counted) return in_order(rules, members);
    if (is_required) required |= std::size_t{1} << counted.size();
    (is_required || members.named.size() <= most_all_counted ? counted : free).push_back(rule);
  }
  if (!members.other.empty()) free.push_back(members.other);
  const std::string any_free = free.empty() ? "" : rules.add(one_of(free));

  std::vector<std::string> after(std::size_t{1} << counted.size());  // what may follow each subset
  std::ranges::generate(after, [&] { return rules.reserve(); });
  const auto next_members = [&](std::size_t seen) {
    std::vector<std::string> choices;
    if (!any_free.empty()) choices.push_back(sequence({any_free, after[seen]}));
    for (std::size_t i = 0; i < counted.size(); ++i) {
      const std::size_t with_it = seen | std::size_t{1} << i;
      if (with_it != seen) choices.push_back(sequence({counted[i], after[with_it]}));
    }
    return choices;
  };
  for (std::size_t seen = 0; seen < after.size(); ++seen) {
    const std::vector<std::string> choices = next_members(seen);
    const std::string more = choices.empty() ? "" : sequence({members.separator, one_of(choices)});
    rules.define(after[seen], (seen & required) == required ? maybe(more) : more);
  }
  return from_first_members(next_members(0), members);
}

}  // namespace waste::grammar
