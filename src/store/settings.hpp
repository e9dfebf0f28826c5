#pragma once
// The user's file of defaults. It knows no option: whoever applies a setting checks its name and its value.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "store/store.hpp"

namespace waste::store {

struct Setting {
  std::string key;                  ///< with dashes for underscores
  std::vector<std::string> values;  ///< as a command line would have them; a boolean is true or false
  bool is_list = false;
  std::string model;  ///< the section's name; empty if it is for every model
  std::string place;  ///< FILE:LINE
};

class Settings {
 public:
  /// In the user's config directory.
  static std::filesystem::path default_file();

  Settings() = default;
  /// Throws, naming the file and the line, if it cannot be read, is not TOML of this shape, or is of a later version.
  explicit Settings(std::filesystem::path file);

  const std::filesystem::path& file() const { return file_; }
  /// Empty unless the file names one.
  const std::filesystem::path& store_directory() const { return store_directory_; }
  /// Every section's.
  const std::vector<Setting>& all() const { return settings_; }

  /// Those for every model, less what the sections of `model` replace, and then those. `model` is where its container
  /// is or will be, or is empty for none.
  std::vector<Setting> for_model(const Store& store, const std::filesystem::path& model) const;

  /// A path as the file means it: ~ is the home, and a relative one starts beside the file.
  std::filesystem::path path_of(std::string_view text) const;

 private:
  bool section_names(const std::string& section, const Store& store, const std::filesystem::path& model) const;

  std::filesystem::path file_;
  std::filesystem::path store_directory_;
  std::vector<Setting> settings_;
};

}  // namespace waste::store
