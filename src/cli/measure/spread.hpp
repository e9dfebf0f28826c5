#pragma once

#include <string>
#include <vector>

namespace waste::measure {

/// The middle and the ends of repeated measurements.
struct Spread {
  /// `values` must not be empty.
  explicit Spread(std::vector<double> values);

  double median;
  double least;
  double most;
  bool is_repeated;

  /// As "12.4 (11.9-12.8)".
  std::string text() const;
  /// The median's gain over the baseline's, as "+4.2%", and "(noise)" after it where their ranges meet.
  std::string gain_over(const Spread& baseline) const;
};

/// Aligned columns under the first row, each line ending in a newline.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace waste::measure
