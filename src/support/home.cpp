#include "support/home.hpp"

#include "io/host.hpp"

namespace waste {

std::optional<std::filesystem::path> expand_home(const std::filesystem::path& path) {
  std::filesystem::path home = io::path_in_variable(io::home_variable());
  if (home.empty() || path.empty() || *path.begin() != "~") return std::nullopt;
  return home += path.native().substr(1);
}

}  // namespace waste
