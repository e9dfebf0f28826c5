#pragma once
// Changing a container on purpose, or damaging it. Link waste_container.

#include <filesystem>
#include <nlohmann/json.hpp>

#include "container/container.hpp"
#include "container/publish.hpp"
#include "container/seal.hpp"
#include "tests/helpers/files.hpp"

namespace waste::test {

inline void flip_bit(const std::filesystem::path& file, std::size_t offset) {
  std::string bytes = read_bytes(file);
  bytes.at(offset) ^= 1;
  write_bytes(file, bytes);
}

/// Applies `edit` to the manifest's JSON, and gives it the checksum that its writer would have.
template <class Edit>
void edit_manifest(const std::filesystem::path& model, const Edit& edit) {
  Json manifest = Json::parse(read_bytes(model / "manifest.json"));
  edit(manifest);
  if (manifest.contains("seal")) container::stamp_seal(manifest);
  write_bytes(model / "manifest.json", manifest.dump());
}

/// Accepts the tokenizer, chat and vision files as they now are.
inline void reseal(const std::filesystem::path& model) {
  container::publish(model, container::Container(model).manifest());
}

/// Makes the container one that the first release would have written.
inline void unseal(const std::filesystem::path& model) {
  edit_manifest(model, [](Json& manifest) {
    manifest.erase("seal");
    manifest.erase("source");
    if (manifest["format_version"] == 2) manifest["format_version"] = 1;
  });
  std::filesystem::remove(model / "checksums.bin");
}

}  // namespace waste::test
