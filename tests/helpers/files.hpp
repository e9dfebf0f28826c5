#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace waste::test {

/// A new directory, removed with its contents on destruction.
class TempDir {
 public:
  TempDir() {
    do {
      path_ = std::filesystem::temp_directory_path() / ("waste-test-" + std::to_string(std::random_device()()));
    } while (!std::filesystem::create_directory(path_));
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

inline std::string read_bytes(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  if (!in) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream bytes;
  bytes << in.rdbuf();
  return bytes.str();
}

inline void write_bytes(const std::filesystem::path& path, std::string_view bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes)) throw std::runtime_error("cannot write " + path.string());
}

/// An empty path unsets it.
inline void set_variable(const char* name, const std::filesystem::path& value) {
#ifdef _WIN32
  _wputenv_s(std::filesystem::path(name).c_str(), value.c_str());
#else
  value.empty() ? ::unsetenv(name) : ::setenv(name, value.c_str(), 1);
#endif
}

/// The project's own fixtures, in tests/data.
inline std::filesystem::path data_dir() { return WASTE_TEST_DATA_DIR; }

/// For cases tagged [conformance].
inline std::filesystem::path conformance_dir() {
  const char* dir = std::getenv("WASTE_CONFORMANCE_DIR");
  if (dir == nullptr) throw std::runtime_error("WASTE_CONFORMANCE_DIR is not set");
  return dir;
}

}  // namespace waste::test
