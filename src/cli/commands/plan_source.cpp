#include "cli/commands/plan_source.hpp"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <string>
#include <system_error>

#include "checkpoint/hub_cache.hpp"
#include "checkpoint/source.hpp"
#include "io/atomic_file.hpp"
#include "support/files.hpp"

namespace waste::cli {
namespace {

/// Downloads the config alone into the user's cache, under a name that says whose it is.
std::filesystem::path fetch_config(std::string name) {
  const Json config = checkpoint::read_config(*checkpoint::open_source(name));
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '-');
  const std::filesystem::path directory = user_cache_dir() / "configs";
  std::filesystem::create_directories(directory);
  std::filesystem::path file = directory / (name + ".json");
  io::write_file_atomically(file, config.dump(2));
  return file;
}

}  // namespace

std::filesystem::path plannable_path(const std::filesystem::path& model) {
  if (checkpoint::is_hub_name(model.string())) return fetch_config(model.string());
  std::error_code unknown;
  if (exists(model / "manifest.json", unknown)) return model;
  const std::filesystem::path config = checkpoint::locate_checkpoint(model.string(), {}).directory / "config.json";
  return exists(config, unknown) ? config : model;
}

}  // namespace waste::cli
