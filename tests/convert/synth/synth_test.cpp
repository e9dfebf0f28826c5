#include "convert/synth/synth.hpp"

#include <cmath>
#include <map>

#include "container/audit.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/tiny_models.hpp"
#include "text/vocabulary.hpp"

namespace waste::test {
namespace {

namespace fs = std::filesystem;
using container::Container;
using container::FormatVersion;
using kernels::ExpertFormat;

std::map<fs::path, std::string> contents(const fs::path& directory) {
  std::map<fs::path, std::string> files;
  for (const auto& file : fs::directory_iterator(directory)) files[file.path().filename()] = read_bytes(file.path());
  return files;
}

std::string edited(std::string_view config, std::string_view from, std::string_view to) {
  std::string text(config);
  return text.replace(text.find(from), from.size(), to);
}

TEST_CASE("every family makes a sound container in every encoding, and only Kimi with vq is v0") {
  const std::size_t family = GENERATE(range(std::size_t{0}, tiny_configs.size()));
  const ExpertFormat format = GENERATE(ExpertFormat::vq(3), ExpertFormat::nibble(3), ExpertFormat::mxfp4());
  const TinyModel model(tiny_configs[family], {.format = format, .trunk_bits = std::array{4U, 3U, 8U}[family % 3]});
  const Container opened(model.path());
  const bool for_waste = family < 2 && format == ExpertFormat::vq(3);
  CHECK(opened.manifest().version == (for_waste ? FormatVersion::v0 : FormatVersion::v1));
  CHECK(opened.manifest().record.format == format);
  const auto report = container::audit(opened);
  CHECK(report.records >= 24);
  CHECK(report.damaged == 0);
  CHECK(report.without_checksum == 0);
}

TEST_CASE("a seed gives the same bytes again, and another seed another model") {
  const TinyModel model(tiny_olmoe, {.seed = 1});
  CHECK((contents(model.path()) == contents(TinyModel(tiny_olmoe, {.seed = 1}).path())));
  CHECK(Container(model.path()).fingerprint() != Container(TinyModel(tiny_olmoe, {.seed = 2}).path()).fingerprint());
}

TEST_CASE("an expert's gate keeps the size of its input") {
  const ExpertFormat few_entries{.stages = 2, .entries = 48};
  const auto format =
      GENERATE_COPY(ExpertFormat::vq(2), ExpertFormat::nibble(8), ExpertFormat::mxfp4(), few_entries,
                    ExpertFormat::floats(kernels::NumberType::bf16), ExpertFormat::floats(kernels::NumberType::f32),
                    ExpertFormat::fp8(16, 16), ExpertFormat::int4(32, kernels::NumberType::f16));
  const TinyModel model(tiny_kimi_linear, {.format = format});
  const Container opened(model.path());
  const container::Bank& bank = opened.manifest().banks.front();
  const std::string records = read_bytes(opened.bank_path(bank));
  const auto gate = opened.manifest().record.matrices[0].view(reinterpret_cast<const std::byte*>(records.data()));
  std::vector<float> weights(gate.rows * gate.cols);
  const std::vector<float> codebooks = opened.read_codebooks(bank);
  kernels::dequantise(format, std::span(codebooks).first(format.codebook_values()), gate, weights);
  double squares = 0;
  for (const float weight : weights) squares += weight * weight;
  CHECK(std::sqrt(squares / gate.rows) == Approx(1).margin(0.45));  // mxfp4's scales are powers of two
}

TEST_CASE("the tokenizer encodes bytes as themselves and has the family's markers") {
  const TinyModel k3(tiny_k3);
  CHECK(text::Vocabulary::load(k3.path()).control_token("<|end_of_msg|>") == 258);

  const TinyModel wide(edited(tiny_olmoe, "272", "1000"));
  const auto vocabulary = text::Vocabulary::load(wide.path());
  std::vector<Token> tokens;
  vocabulary.encode(" w300<|im_end|>", text::Mode::markup, tokens);
  CHECK(tokens == std::vector<Token>{' ', 'w', '3', '0', '0', 746});
  CHECK(vocabulary.bytes(300) == " w300");
}

TEST_CASE("a tokenizer is copied from a directory that has one") {
  const TinyModel donor(tiny_k3);
  write_bytes(donor / "chat.json", "{}");
  const TinyModel model(tiny_olmoe, {.tokenizer = donor.path()});
  CHECK(read_bytes(model / "specials.json") == read_bytes(donor / "specials.json"));
  CHECK(read_bytes(model / "chat.json") == "{}");
  const TempDir empty;
  CHECK_THROWS_WITH(TinyModel(tiny_olmoe, {.tokenizer = empty.path()}), mentions("has no tokenizer"));
}

TEST_CASE("nothing that exists is overwritten") {
  const TinyModel model(tiny_olmoe);
  const auto before = contents(model.path());
  for (const fs::path& target : {model.path(), model / "trunk.bin"}) {
    CHECK_THROWS_WITH(synth::synthesise(tiny_k3, "config.json", target), mentions("already exists"));
  }
  CHECK((contents(model.path()) == before));
}

TEST_CASE("a refusal or a stop leaves nothing behind") {
  const TempDir parent;
  const auto make = [&](std::string_view config, const synth::SynthOptions& options = {}) {
    synth::synthesise(config, "config.json", parent / "out", options);
  };
  const std::string petabyte =
      edited(edited(edited(tiny_olmoe, ": 96", ": 262144"), "\"num_experts\": 8", "\"num_experts\": 65536"),
             "\"num_hidden_layers\": 3, \"hidden_size\": 64", "\"num_hidden_layers\": 64, \"hidden_size\": 1024");
  CHECK_THROWS_WITH(make(petabyte), mentions("but its disk has"));
  CHECK_THROWS_WITH(make(R"({"model_type": "gpt2"})"), mentions("not supported"));
  CHECK_THROWS_WITH(make(edited(tiny_olmoe, ": 96", ": 88"), {.format = ExpertFormat::mxfp4()}),
                    mentions("multiple of 32"));

  std::stop_source stop;
  const auto stop_half_way = [&](std::uint64_t done, std::uint64_t total) {
    if (2 * done > total) stop.request_stop();
  };
  CHECK_THROWS_WITH(make(tiny_olmoe, {.on_progress = stop_half_way, .stop = stop.get_token()}), mentions("stopped"));
  CHECK(fs::is_empty(parent.path()));
}

}  // namespace
}  // namespace waste::test
