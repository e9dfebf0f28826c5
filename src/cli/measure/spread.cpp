#include "cli/measure/spread.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/strings.hpp"

namespace waste::measure {

Spread::Spread(std::vector<double> values) : is_repeated(values.size() > 1) {
  std::ranges::sort(values);
  median = (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
  least = values.front();
  most = values.back();
}

std::string Spread::text() const {
  const int decimals = median < 10 ? 2 : (median < 100 ? 1 : 0);
  const std::string middle = fmt::format("{:.{}f}", median, decimals);
  return is_repeated ? fmt::format("{0} ({1:.{3}f}-{2:.{3}f})", middle, least, most, decimals) : middle;
}

std::string Spread::gain_over(const Spread& baseline) const {
  const bool ranges_meet = least <= baseline.most && baseline.least <= most;
  return fmt::format("{:+.1f}%{}", 100 * (median / baseline.median - 1), ranges_meet ? " (noise)" : "");
}

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    table.append(trim(line)).push_back('\n');
  }
  return table;
}

}  // namespace waste::measure
