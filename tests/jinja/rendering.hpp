#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "jinja/template.hpp"

namespace waste::test {

using OrderedJson = nlohmann::ordered_json;

/// Tuesday 5 March 2024, 17:08:09, as in tools/compare/templates.py.
inline constexpr std::tm fixed_time{
    .tm_sec = 9, .tm_min = 8, .tm_hour = 17, .tm_mday = 5, .tm_mon = 2, .tm_year = 124, .tm_wday = 2, .tm_yday = 64};

/// The members of the object `given` are a client's variables.
inline jinja::Text render(std::string_view source, const OrderedJson& given = OrderedJson::object(),
                          const jinja::Limits& limits = {}) {
  std::vector<jinja::Variable> variables;
  for (auto at = given.begin(); at != given.end(); ++at) variables.push_back({at.key(), at.value()});
  return jinja::Template(source, "chat.jinja").render(variables, {limits, fixed_time});
}

}  // namespace waste::test
