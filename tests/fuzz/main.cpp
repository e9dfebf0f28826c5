// usage: waste-fuzz CORPUS [LIBFUZZER_ARGUMENT...]
// The last part of the corpus's path names the target. The directory is made if need be, and given the target's seeds.
// To replay a finding, copy it into the corpus.

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "support/files.hpp"
#include "tests/fuzz/targets.hpp"
#include "waste/error.hpp"

namespace {
const waste::test::FuzzTarget* chosen = nullptr;
}

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::filesystem::path corpus = *argc > 1 ? (*argv)[1] : "";
  const auto targets = waste::test::fuzz_targets();
  const auto found = std::ranges::find(targets, corpus.filename().string(), &waste::test::FuzzTarget::name);
  if (found == targets.end()) {
    fmt::print(stderr, "waste-fuzz: the first argument must be a directory named after a target; see tools/ci/fuzz\n");
    std::exit(2);
  }
  chosen = &*found;
  std::filesystem::create_directories(corpus);
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    waste::write_file_atomically(corpus / fmt::format("seed-{}", ++number), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    chosen->run({reinterpret_cast<const char*>(data), size});
  } catch (const waste::Error& error) {
    if (std::string_view(error.what()).find('\n') != std::string_view::npos) throw;  // a refusal is one line
  }
  return 0;
}
