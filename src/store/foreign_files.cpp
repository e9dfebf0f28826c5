#include "store/foreign_files.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "checkpoint/source.hpp"
#include "families/known_models.hpp"
#include "store/layout.hpp"
#include "store/model_name.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::store {
namespace {

/// GGUF files and their repositories are named after the model that they were made from.
std::string pull_command_for(std::string_view gguf_name) {
  const std::string lower = ascii_lower(gguf_name);
  for (const families::KnownModel& known : families::known_models()) {
    const std::string release = ascii_lower(known.repository.substr(known.repository.find('/') + 1));
    if (lower.find(release) != std::string::npos) return fmt::format("`waste-pipe pull {}`", known.name);
  }
  return "`waste-pipe pull hf:OWNER/NAME` with the repository that it was made from, or see `waste-pipe models`";
}

[[noreturn]] void refuse_gguf(std::string_view operand, std::string_view what, std::string_view gguf_name) {
  fail(ErrorCode::unsupported, "{} {}, and waste-pipe converts from the publisher's safetensors, not from GGUF; run {}",
       operand, what, pull_command_for(gguf_name));
}

/// By its content, since other engines store them without an extension.
bool is_gguf_file(const std::filesystem::path& path) {
  std::error_code absent;
  if (!is_regular_file(path, absent)) return false;
  std::array<char, 4> magic{};
  std::ifstream(path, std::ios::binary).read(magic.data(), magic.size());
  return std::string_view(magic.data(), magic.size()) == "GGUF";
}

void refuse_foreign_file(const std::filesystem::path& file) {
  if (is_gguf_file(file)) refuse_gguf(file.string(), "is a GGUF file", file.filename().string());
  const std::string extension = ascii_lower(file.extension().string());
  const std::string directory = file.has_parent_path() ? file.parent_path().string() : ".";
  if (has_manifest(directory) && extension == ".bin") {
    fail(ErrorCode::invalid_argument, "{} is one file of a container; give its directory, {}", file.string(),
         directory);
  }
  if (extension == ".safetensors") {
    fail(ErrorCode::invalid_argument,
         "{} is one file of a checkpoint; `waste-pipe convert {} OUT` makes a container of its directory",
         file.string(), directory);
  }
  if (extension == ".bin" || extension == ".pt" || extension == ".pth" || extension == ".onnx") {
    fail(ErrorCode::unsupported,
         "{} is not a container, and waste-pipe converts only from safetensors; run `waste-pipe pull hf:OWNER/NAME`",
         file.string());
  }
}

void refuse_gguf_directory(const std::filesystem::path& directory) {
  if (has_manifest(directory)) return;
  std::string gguf_name;
  std::error_code error;
  for (std::filesystem::directory_iterator file(directory, error), end; !error && file != end; file.increment(error)) {
    const std::string name = file->path().filename().string();
    if (name == "config.json" || name.starts_with("tokenizer")) return;
    if (ascii_lower(name).ends_with(".gguf")) gguf_name = name;
  }
  if (!gguf_name.empty()) refuse_gguf(directory.string(), "holds GGUF files", gguf_name);
}

}  // namespace

void refuse_foreign_model(const std::string& operand) {
  std::error_code absent;
  const std::filesystem::file_status status = std::filesystem::status(operand, absent);
  if (is_regular_file(status)) return refuse_foreign_file(operand);
  if (is_directory(status)) return refuse_gguf_directory(operand);
  if (!is_web_address(operand) && !checkpoint::is_hub_name(operand)) return;
  const std::string lower = ascii_lower(operand);
  if (lower.find(".gguf") != lower.npos) refuse_gguf(operand, "is a GGUF file", operand);
  constexpr std::string_view ending = "-gguf";
  const std::size_t at = lower.rfind(ending);
  const bool ends_name = at != lower.npos && (lower + '/').find_first_of("/:@?#", at) == at + ending.size();
  if (ends_name) refuse_gguf(operand, "holds GGUF files", operand);
}

void require_checkpoint(const checkpoint::Source& source) {
  if (source.find("config.json")) return;
  fail(
      ErrorCode::io,
      "{} has neither a checkpoint's config.json nor a container's manifest.json; check the name, and if it holds GGUF "
      "files, run {}",
      source.name(), pull_command_for(source.name()));
}

}  // namespace waste::store
