#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>

#include <array>
#include <cstdlib>
#include <string>

#include "store/finish_digest.hpp"
#include "store/pull.hpp"
#include "tests/checkpoint/fixtures/fake_checkpoint.hpp"
#include "tests/checkpoint/fixtures/fake_hub.hpp"
#include "tests/cli/fixtures.hpp"

namespace waste::test {

/// As the hub tags a file: by SHA-256 if it is in large-file storage, and otherwise as Git names it.
inline std::string hub_tag(const std::filesystem::path& file) {
  const std::string bytes = read_bytes(file);
  if (file.extension() == ".bin") {
    sha256_ctx hash{};
    sha256_init(&hash);
    sha256_update(&hash, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
    const auto digest = store::finish_digest<SHA256_DIGEST_SIZE>(sha256_digest, hash);
    return fmt::format("\"{:02x}\"", fmt::join(digest, ""));
  }
  const std::string blob = fmt::format("blob {}{}{}", bytes.size(), '\0', bytes);
  sha1_ctx hash{};
  sha1_init(&hash);
  sha1_update(&hash, blob.size(), reinterpret_cast<const std::uint8_t*>(blob.data()));
  const auto digest = store::finish_digest<SHA1_DIGEST_SIZE>(sha1_digest, hash);
  return fmt::format("\"{:02x}\"", fmt::join(digest, ""));
}

inline void copy_container(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::filesystem::create_directories(to);
  std::filesystem::copy(from, to,
                        std::filesystem::copy_options::recursive | std::filesystem::copy_options::overwrite_existing);
}

inline void flip_byte(const std::filesystem::path& file, std::size_t at) {
  std::string bytes = read_bytes(file);
  bytes.at(at) ^= 1;
  write_bytes(file, bytes);
}

/// An empty home, and a loopback hub that offers `repository` as hf:owner/model, to this process and to the command.
struct Newcomer {
  Newcomer() { ::setenv("HF_ENDPOINT", hub.endpoint().c_str(), 1); }
  Newcomer(const Newcomer&) = delete;
  Newcomer& operator=(const Newcomer&) = delete;
  ~Newcomer() { ::unsetenv("HF_ENDPOINT"); }

  Launch launch(bool terminal = false) const {
    return {
        .environment = {"XDG_CACHE_HOME=" + (home / "cache").string(), "XDG_CONFIG_HOME=" + (home / "config").string()},
        .terminal = terminal};
  }
  Outcome operator()(const Arguments& arguments, std::string_view input = "") const {
    return waste_pipe(arguments, input, launch());
  }
  std::string output(const Arguments& arguments) const { return output_of(arguments, "", launch()); }
  nlohmann::json json(const Arguments& arguments) const {
    return nlohmann::json::parse(output(arguments + Arguments{"--json"}));
  }
  /// The error of a command that must fail.
  std::string refusal(const Arguments& arguments, int code = 1) const {
    const Outcome outcome = (*this)(arguments);
    CAPTURE(arguments, outcome.out, outcome.err);
    CHECK(outcome.code == code);
    return outcome.err;
  }

  store::Pulled pull(const store::PullOptions& options = {}) const {
    return store::pull(store, store::parse_model_name(FakeHub::model).value_or(store::ModelName()), options);
  }
  std::size_t gets_of(const std::string& file) const {
    const std::vector<FakeHub::Request> all = hub.requests();
    return static_cast<std::size_t>(
        std::ranges::count_if(all, [&](const auto& request) { return !request.is_head && request.file == file; }));
  }

  TempDir home;
  TempDir repository;
  /// Changes the hub's sound answer. Set it only between pulls.
  std::function<void(const FakeHub::Request&, FakeHub::Answer&)> meddle;
  FakeHub hub{repository.path(), [this](const FakeHub::Request& request) {
                FakeHub::Answer answer{.headers = {{"X-Repo-Commit", "abc123"}}};
                if (exists(repository / request.file)) answer.etag = hub_tag(repository / request.file);
                if (meddle) meddle(request, answer);
                return answer;
              }};
  store::Store store{home / "cache/waste-pipe/models"};
  std::filesystem::path pulled = store.directory() / "owner--model.waste";
  std::filesystem::path settings = home / "config/waste-pipe/settings.toml";
};

}  // namespace waste::test
