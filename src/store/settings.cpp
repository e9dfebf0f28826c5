#include "store/settings.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <utility>

#include "store/model_name.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/home.hpp"
#include "support/sizes.hpp"
#include "support/strings.hpp"
#include "support/text_file.hpp"

namespace waste::store {
namespace {

constexpr std::int64_t settings_version = 1;
constexpr std::uint64_t max_settings_bytes = 256 * kib;

class SettingsReader {
 public:
  explicit SettingsReader(std::string source) : source_(std::move(source)) {}

  toml::table parse(std::string_view text) const try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail(ErrorCode::bad_file, "{}:{}: {}; this is TOML, where text and sizes go in quotes, as in budget = \"8G\"",
         source_, error.source().begin.line, error.description());
  }

  std::string place_of(const toml::node& node) const { return fmt::format("{}:{}", source_, node.source().begin.line); }

  [[noreturn]] void refuse(const toml::node& node, std::string_view fault) const {
    fail(ErrorCode::bad_file, "{}: {}", place_of(node), fault);
  }

  /// TOML makes nested tables of [models.name3.6], so their names are joined again.
  void read_section(const toml::table& table, const std::string& model, std::vector<Setting>& settings) const {
    for (const auto& [key, node] : table) {
      const toml::table* inner = node.as_table();
      if (inner == nullptr) {
        add(replace_all(key.str(), "_", "-"), node, model, settings);
      } else if (model.empty() || inner->is_inline()) {
        refuse(node, fmt::format("{} is not a section; a model's settings go under [models.\"NAME\"]", key.str()));
      } else {
        read_section(*inner, fmt::format("{}.{}", model, key.str()), settings);
      }
    }
  }

 private:
  void add(std::string key, const toml::node& node, const std::string& model, std::vector<Setting>& settings) const {
    const auto is_same = [&](const Setting& other) { return other.key == key && other.model == model; };
    if (std::ranges::any_of(settings, is_same)) refuse(node, fmt::format("{} is set twice", key));
    if (key == "store" || key == "version") refuse(node, fmt::format("{} belongs above the first section", key));
    Setting setting{std::move(key), {}, node.is_array(), model, place_of(node)};
    if (const toml::array* list = node.as_array()) {
      setting.values.reserve(list->size());
      for (const toml::node& item : *list) setting.values.push_back(text_of(item));
    } else {
      setting.values = {text_of(node)};
    }
    settings.push_back(std::move(setting));
  }

  std::string text_of(const toml::node& node) const {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
    if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
    if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
    refuse(node, "expected text, a number, true or false");
  }

  std::string source_;
};

bool is_same_place(const std::filesystem::path& one, const std::filesystem::path& other) {
  std::error_code unknown;
  const auto resolved = [&](const std::filesystem::path& path) {
    return weakly_canonical(absolute(path, unknown), unknown) / "";
  };
  return resolved(one) == resolved(other) && !unknown;
}

}  // namespace

std::filesystem::path Settings::default_file() { return user_config_dir() / "settings.toml"; }

Settings::Settings(std::filesystem::path file) : file_(std::move(file)) {
  const SettingsReader reader(file_.string());
  toml::table top = reader.parse(decode_text(read_file(file_, max_settings_bytes), file_.string()));
  if (const toml::node* version = top.get("version")) {
    const std::int64_t number = version->value_exact<std::int64_t>().value_or(0);
    if (number < 1) reader.refuse(*version, fmt::format("version must be {}, without quotes", settings_version));
    if (number > settings_version) {
      fail(ErrorCode::unsupported, "{}: version {} is of a later release; upgrade waste-pipe",
           reader.place_of(*version), number);
    }
  }
  if (const toml::node* store = top.get("store")) {
    const std::string directory = store->value_exact<std::string>().value_or("");
    if (directory.empty()) reader.refuse(*store, "store must be a directory's name, in quotes");
    store_directory_ = path_of(directory);
  }
  if (const toml::node* models = top.get("models")) {
    constexpr std::string_view advice = "a model's settings go under [models.\"NAME\"]";
    if (!models->is_table()) reader.refuse(*models, advice);
    for (const auto& [name, section] : *models->as_table()) {
      if (!section.is_table() || name.empty()) reader.refuse(section, advice);
      reader.read_section(*section.as_table(), std::string(name.str()), settings_);
    }
  }
  for (const std::string_view key : {"version", "store", "models"}) top.erase(key);
  const auto in_sections = std::ssize(settings_);
  reader.read_section(top, "", settings_);
  std::ranges::rotate(settings_, settings_.begin() + in_sections);  // the overall ones come first
}

std::filesystem::path Settings::path_of(std::string_view text) const {
  return expand_home(text).value_or(file_.parent_path() / text);
}

bool Settings::section_names(const std::string& section, const Store& store, const std::filesystem::path& model) const {
  if (const std::optional<Entry> entry = store.find(section); entry && entry->ready) {
    return is_same_place(entry->path, model);
  }
  if (const std::optional<ModelName> named = parse_model_name(section);
      named && is_same_place(store.directory() / named->folder, model)) {
    return true;
  }
  if (std::filesystem::path(section).has_parent_path()) return is_same_place(path_of(section), model);
  const std::filesystem::path folder = (absolute(model) / "").lexically_normal().parent_path().filename();
  return section == folder || (folder.extension() == container_suffix && section == folder.stem());
}

std::vector<Setting> Settings::for_model(const Store& store, const std::filesystem::path& model) const {
  std::vector<Setting> chosen;
  for (const Setting& setting : settings_) {
    try {
      if (!setting.model.empty() && (model.empty() || !section_names(setting.model, store, model))) continue;
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", setting.place, error.what());
    }
    const auto earlier = std::ranges::find(chosen, setting.key, &Setting::key);
    if (earlier != chosen.end() && !earlier->model.empty()) {
      fail(ErrorCode::bad_file, "{}: {} is also set at {}, for the same model", setting.place, setting.key,
           earlier->place);
    }
    if (earlier != chosen.end()) chosen.erase(earlier);
    chosen.push_back(setting);
  }
  return chosen;
}

}  // namespace waste::store
