#include "store/layout.hpp"

#include <nlohmann/json.hpp>

#include "container/manifest.hpp"
#include "convert/container_files.hpp"
#include "families/known_models.hpp"
#include "io/atomic_file.hpp"
#include "io/file.hpp"
#include "io/links.hpp"
#include "store/model_name.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::store {
namespace {

constexpr int receipt_version = 1;
constexpr std::string_view receipt_format = "waste-pipe pull";
constexpr std::string_view pulled_chat_file = "chat.json";

std::optional<std::uint32_t> chat_file_crc(const std::filesystem::path& container) {
  if (io::entry_type(container / pulled_chat_file) != std::filesystem::file_type::regular) return std::nullopt;
  const io::File file(container / pulled_chat_file);
  return crc32(file, 0, file.size());
}

bool is_quickstarts(const Store& store, const std::filesystem::path& container) try {
  const std::string folder = container.filename().string();
  const std::optional<ModelName> model = model_in_folder(folder);
  if (folder != "noise.waste" && !(model && model->known != nullptr && model->known->in_quickstart)) return false;
  std::error_code absent;
  return equivalent(store.directory(), Store::default_directory(), absent);
} catch (const Error&) {
  return false;  // With no home there is no default folder.
}

}  // namespace

std::optional<Receipt> read_receipt(const std::filesystem::path& container) try {
  if (io::entry_type(container / receipt_file) != std::filesystem::file_type::regular) return std::nullopt;
  const Json json = read_json_file(container / receipt_file, 64 * kib);
  if (json.at("format") != receipt_format || json.at("version") != receipt_version) return std::nullopt;
  Receipt receipt;
  json.at("source").get_to(receipt.source);
  json.at("commit").get_to(receipt.commit);
  json.at("widths").get_to(receipt.widths);
  if (json.contains("chat_crc32")) receipt.chat_crc = json.at("chat_crc32").get<std::uint32_t>();
  return receipt;
} catch (const std::exception&) {
  return std::nullopt;
}

void write_receipt(const std::filesystem::path& container, Receipt receipt) {
  Json json = {{"format", receipt_format},
               {"version", receipt_version},
               {"source", std::move(receipt.source)},
               {"commit", std::move(receipt.commit)},
               {"widths", std::move(receipt.widths)}};
  if (const auto crc = chat_file_crc(container)) json["chat_crc32"] = *crc;
  io::write_file_atomically(container / receipt_file, json.dump(1) + '\n');
}

bool has_manifest(const std::filesystem::path& directory) {
  std::error_code absent;
  return exists(directory / container::manifest_file, absent);
}

std::filesystem::path partial_of(const std::filesystem::path& container) {
  return std::filesystem::path(container) += partial_suffix;
}

bool is_stores_own(const Store& store, const std::filesystem::path& container) {
  return io::entry_type(container) == std::filesystem::file_type::directory &&
         (read_receipt(container) || is_quickstarts(store, container));
}

bool remove_own_files(const std::filesystem::path& container) {
  if (io::entry_type(container) != std::filesystem::file_type::directory) {
    return io::entry_type(container) == std::filesystem::file_type::not_found;
  }
  const std::optional<Receipt> receipt = read_receipt(container);
  convert::remove_container_files(container);
  convert::remove_leftovers(container);
  if (receipt && receipt->chat_crc && receipt->chat_crc == chat_file_crc(container)) {
    convert::remove_file(container / pulled_chat_file);
  }
  convert::remove_file(container / container::usage_file);
  std::error_code error;
  remove_all(container / convert::work_folder, error);
  if (error) fail(ErrorCode::io, "cannot delete {}: {}", (container / convert::work_folder).string(), error.message());
  // Last, so that a removal that is cut short can be finished.
  if (receipt) convert::remove_file(container / receipt_file);
  return std::filesystem::remove(container, error);
}

}  // namespace waste::store
