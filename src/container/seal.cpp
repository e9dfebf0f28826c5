#include "container/seal.hpp"

#include <nlohmann/json.hpp>

#include "container/manifest_section.hpp"
#include "container/value_hash.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"

namespace waste::container {
namespace {

constexpr std::uint64_t max_sealed_file_bytes = 4 * gib;

std::string manifest_checksum(const Json& manifest) {
  ValueHash hash;
  for (const auto& item : manifest.items()) {
    hash.add_text(item.key());
    hash.add_json(item.key() == "seal" ? Section(item.value(), "", "").member("files") : item.value());
  }
  return fmt::format("{:016x}", hash.value());
}

Provenance read_provenance(const Section& source) {
  Provenance provenance{source.name("name"), source.name("commit")};
  const Json& shards = source.member("shards");
  if (!shards.is_object()) return provenance;
  const Section sizes(shards, "source.shards.", source.source());
  for (const auto& shard : shards.items()) {
    if (!is_plain_name(shard.key())) source.refuse("shards", "has a name that is too long or not printable");
    provenance.shard_bytes[shard.key()] = sizes.required_number(shard.key().c_str(), 0, max_file_bytes);
  }
  return provenance;
}

}  // namespace

void check_seal(const Json& manifest, std::string_view source) {
  if (!manifest.contains("seal")) return;
  if (Section(manifest["seal"], "seal.", source).member("checksum") == manifest_checksum(manifest)) return;
  fail(ErrorCode::bad_file, "{} is damaged or was edited: its checksum does not match; {}", source, restore_advice);
}

void read_seal(const Json& json, std::string_view source, Manifest& manifest) {
  const Section top(json, "", source);
  const Section seal(top.member("seal"), "seal.", source);
  const Json& files = seal.member("files");
  if (!files.is_object() || !files.contains(checksums_file)) seal.refuse("files", "is missing or lacks checksums.bin");
  for (const auto& item : files.items()) {
    if (!is_plain_name(item.key()) || !is_bare_name(item.key())) {
      seal.refuse("files", "must name files in the container's own directory");
    }
    const Section file(item.value(), fmt::format("seal.files.{}.", item.key()), source);
    manifest.sealed_files[item.key()] = {file.required_number("bytes", 0, max_sealed_file_bytes),
                                         *file.checksum("crc32", true)};
  }
  manifest.source = read_provenance(Section(top.member("source"), "source.", source));
}

void write_seal(const Manifest& manifest, Json& json) {
  Json& source = json["source"] = Json::object();
  if (!manifest.source.name.empty()) source["name"] = manifest.source.name;
  if (!manifest.source.commit.empty()) source["commit"] = manifest.source.commit;
  if (!manifest.source.shard_bytes.empty()) source["shards"] = manifest.source.shard_bytes;
  for (const auto& [name, file] : manifest.sealed_files) {
    json["seal"]["files"][name] = {{"bytes", file.bytes}, {"crc32", file.crc}};
  }
  stamp_seal(json);
}

void stamp_seal(Json& manifest) { manifest["seal"]["checksum"] = manifest_checksum(manifest); }

}  // namespace waste::container
