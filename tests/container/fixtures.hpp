#pragma once

#include <nlohmann/json.hpp>

#include "container/container.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::test {

/// A copy of a container of tests/data, to damage.
class Copy {
 public:
  explicit Copy(const std::string& name) { std::filesystem::copy(data_dir() / name, directory_.path()); }

  const std::filesystem::path& path() const { return directory_.path(); }
  std::filesystem::path operator/(std::string_view file) const { return directory_ / file; }
  container::Container open() const { return container::Container(path()); }

  void flip(std::string_view file, std::size_t offset) const {
    std::string bytes = read_bytes(*this / file);
    bytes.at(offset) ^= 0x10;
    write_bytes(*this / file, bytes);
  }

  void overwrite(std::string_view file, std::size_t offset, std::string_view with) const {
    write_bytes(*this / file, read_bytes(*this / file).replace(offset, with.size(), with));
  }

  /// As WASTE's converter would have written the manifest.
  void drop_checksums() const {
    Json manifest = Json::parse(read_bytes(*this / "manifest.json"));
    for (Json& bank : manifest["layers"]) bank.erase("codebooks_crc32");
    for (Json& tensor : manifest["trunk"]) {
      tensor.erase("crc32");
      tensor.erase("scale_crc32");
    }
    write_bytes(*this / "manifest.json", manifest.dump());
  }

 private:
  TempDir directory_;
};

}  // namespace waste::test
