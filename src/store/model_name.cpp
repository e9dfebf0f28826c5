#include "store/model_name.hpp"

#include <algorithm>
#include <array>

#include "checkpoint/http.hpp"
#include "checkpoint/hub_name.hpp"
#include "families/known_models.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::store {
namespace {

constexpr std::string_view owner_separator = "--";  // which the hub allows in neither an owner nor a name
constexpr std::array<std::string_view, 3> hub_hosts{"huggingface.co/", "www.huggingface.co/", "hf.co/"};

std::string_view without_owner(std::string_view repository) { return repository.substr(repository.find('/') + 1); }

ModelName name_of_known(const families::KnownModel& known) {
  return {std::string(known.name), fmt::format("{}{}", checkpoint::hub_scheme, known.repository),
          fmt::format("{}{}", without_owner(known.repository), container_suffix), &known};
}

ModelName name_on_hub(const std::string& source) {
  const checkpoint::Origin origin = checkpoint::parse_hub_name(source);
  const std::string repository = origin.name.substr(checkpoint::hub_scheme.size());
  const bool is_main = origin.revision == "main";
  for (const families::KnownModel& known : families::known_models()) {
    if (is_main && ascii_lower(known.repository) == ascii_lower(repository)) return name_of_known(known);
  }
  const std::string& name = is_main ? origin.name : source;
  return {name, name,
          fmt::format("{}{}{}{}", replace_all(repository, "/", owner_separator), is_main ? "" : "@",
                      is_main ? "" : checkpoint::escape_segment(origin.revision), container_suffix)};
}

/// The one character that revisions have and that an address or a file's name cannot.
std::string with_slashes(std::string_view revision) { return replace_all(revision, "%2F", "/"); }

/// What follows the hub's host. Nothing if the address is another's.
std::optional<std::string_view> path_on_hub(std::string_view address) {
  if (const std::size_t end = address.find("://"); end != address.npos) address.remove_prefix(end + 3);
  for (const std::string_view host : hub_hosts) {
    if (ascii_lower(address.substr(0, host.size())) == host) return address.substr(host.size());
  }
  return std::nullopt;
}

/// OWNER/NAME, then perhaps tree, blob, resolve or commit, a revision, and a file.
std::string source_of_page(std::string_view address) {
  std::string_view path = path_on_hub(address).value_or("");
  path = path.substr(0, path.find_first_of("?#"));
  std::array<std::string_view, 4> parts;
  for (std::string_view& part : parts) {
    part = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), part.size() + 1));
  }
  auto [owner, name, view, revision] = parts;
  if (name.ends_with(".git")) name.remove_suffix(4);
  constexpr std::array<std::string_view, 6> other_pages{"datasets", "spaces", "collections", "docs", "blog", "papers"};
  if (!checkpoint::is_hub_word(owner) || !checkpoint::is_hub_word(name) || std::ranges::count(other_pages, owner) > 0) {
    fail(ErrorCode::invalid_argument,
         "{} is not a model's page on Hugging Face; give hf:OWNER/NAME, or a name from `waste-pipe models`", address);
  }
  const bool has_revision =
      !revision.empty() && (view == "tree" || view == "blob" || view == "resolve" || view == "raw" || view == "commit");
  return fmt::format("{}{}/{}@{}", checkpoint::hub_scheme, owner, name, has_revision ? with_slashes(revision) : "main");
}

}  // namespace

bool is_web_address(std::string_view text) {
  const std::string start = ascii_lower(text.substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://") ||
         (text.find("://") == text.npos && path_on_hub(text));
}

std::optional<ModelName> parse_model_name(std::string_view text) {
  if (is_web_address(text)) return name_on_hub(source_of_page(text));
  if (text.starts_with("hf://")) return name_on_hub(replace_all(text, "hf://", checkpoint::hub_scheme));
  if (text.starts_with(checkpoint::hub_scheme)) return name_on_hub(std::string(text));
  const std::string name = replace_all(replace_all(ascii_lower(text), ":latest", ""), ":", "-");
  for (const families::KnownModel& known : families::known_models()) {
    if (name == known.name || name == ascii_lower(without_owner(known.repository))) return name_of_known(known);
  }
  return std::nullopt;
}

std::optional<ModelName> model_in_folder(std::string_view folder) try {
  if (!folder.ends_with(container_suffix)) return std::nullopt;
  std::string name = with_slashes(folder.substr(0, folder.size() - container_suffix.size()));
  if (const std::size_t at = name.find(owner_separator); at != name.npos) {
    name.replace(at, owner_separator.size(), 1, '/').insert(0, checkpoint::hub_scheme);
  }
  std::optional<ModelName> model = parse_model_name(name);
  return model && ascii_lower(model->folder) == ascii_lower(folder) ? model : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // A folder of the user's may be called anything.
}

std::vector<std::string> short_names() {
  std::vector<std::string> names;
  names.reserve(families::known_models().size());
  for (const families::KnownModel& known : families::known_models()) names.emplace_back(known.name);
  return names;
}

}  // namespace waste::store
