#include "support/files.hpp"

#include <cstdlib>
#include <utility>

#include "io/file.hpp"
#include "io/host.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste {
namespace {

std::filesystem::path xdg_dir(const char* variable, const char* in_home) {
  if (const std::filesystem::path dir = io::path_in_variable(variable); dir.is_absolute()) return dir / "waste-pipe";
  const std::filesystem::path home = io::path_in_variable(io::home_variable());
  if (home.empty()) fail(ErrorCode::io, "neither {} nor {} is set", variable, io::home_variable());
  return (home / in_home / "waste-pipe").make_preferred();
}

}  // namespace

std::string read_file(const std::filesystem::path& path, std::uint64_t limit_bytes) {
  auto bytes = io::read_whole(path, limit_bytes);
  if (!bytes) fail(ErrorCode::bad_file, "{} is larger than the limit of {}", path.string(), format_size(limit_bytes));
  return std::move(*bytes);
}

bool is_bare_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\\\0", 3)) == std::string_view::npos &&
         !std::filesystem::path(name).has_root_name();  // as C:name has on Windows
}

std::filesystem::path user_config_dir() { return xdg_dir("XDG_CONFIG_HOME", ".config"); }
std::filesystem::path user_cache_dir() { return xdg_dir("XDG_CACHE_HOME", ".cache"); }
std::filesystem::path user_state_dir() { return xdg_dir("XDG_STATE_HOME", ".local/state"); }

}  // namespace waste
