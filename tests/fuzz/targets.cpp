#include "tests/fuzz/targets.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>

#include "checkpoint/safetensors.hpp"
#include "container/codebooks.hpp"
#include "container/usage.hpp"
#include "convert/synth/tokenizer_files.hpp"
#include "engine/session/state_file.hpp"
#include "families/families.hpp"
#include "grammar/value_rules.hpp"
#include "jinja/template.hpp"
#include "kernels/experts/expert_codec.hpp"
#include "support/fail.hpp"
#include "support/utf8.hpp"
#include "tests/helpers/files.hpp"
#include "text/vocabulary.hpp"

namespace waste::test {
namespace {

using kernels::ExpertFormat;

void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

std::string as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void fuzz_manifest(std::string_view input) {
  const container::Manifest manifest = container::parse_manifest(input, "manifest.json");
  const std::string text = container::format_manifest(manifest);
  require(container::format_manifest(container::parse_manifest(text, "again")) == text, "a manifest is stable");
  require(manifest.total_bytes() >= manifest.trunk_bytes(), "sizes do not overflow");
  model::take_inventory(families::specify(*manifest.config, "manifest.json"));
}

std::vector<std::string> manifest_seeds() {
  std::vector<std::string> seeds;
  for (const char* name : {"v0-vq3r.waste", "v1-vq3r.waste", "v1-nibble.waste", "v1-mxfp4.waste", "v2-nibble.waste",
                           "v2-fp8.waste", "v2-int4.waste"}) {
    seeds.push_back(read_bytes(data_dir() / name / "manifest.json"));
  }
  return seeds;
}

/// The input of the records target is these bytes, then a record, then a layer's codebooks, then a usage list.
constexpr std::size_t layout_bytes = 9;

container::Manifest manifest_of(std::string_view input) {
  const auto at = [&](std::size_t index) -> std::size_t { return static_cast<unsigned char>(input[index]); };
  ExpertFormat format{kernels::ExpertEncoding::vq, at(2), at(3), at(4) + 1, at(5), at(6)};
  if (at(1) == 1) format = ExpertFormat::nibble(at(2) / 2);
  if (at(1) == 2) format = ExpertFormat::mxfp4();
  const auto type = static_cast<kernels::NumberType>(at(4) % 3);
  if (at(1) == 3) format = ExpertFormat::floats(type);
  if (at(1) == 4) format = ExpertFormat::fp8(at(2), at(3));
  if (at(1) == 5) format = ExpertFormat::int4(at(3), type);
  container::Manifest manifest{at(0) == 0 ? container::FormatVersion::v0 : container::FormatVersion::v1};
  manifest.record = container::lay_out_record(manifest.version, format, {at(7), at(8)}, "layout");
  manifest.banks = {{.layer = 1, .experts = 4, .stride = manifest.record.stride}};
  return manifest;
}

/// Exactly `bytes` long, so that AddressSanitizer sees any access past the end.
class AlignedBytes {
 public:
  explicit AlignedBytes(std::size_t bytes) : lines_(bytes / sizeof(Line)) {}
  std::byte* data() { return reinterpret_cast<std::byte*>(lines_.data()); }

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  std::vector<Line> lines_;
};

void multiply_on_every_isa(const ExpertFormat& format, std::span<const float> codebooks,
                           const kernels::ExpertMatrix& matrix) {
  static AlignedBytes scratch(kernels::ExpertCodec::scratch_bytes);
  const std::vector<float> x(matrix.cols, 1);
  std::vector<float> y(matrix.rows);
  for (const kernels::Isa isa : kernels::supported_isas()) {
    const auto codec = kernels::make_expert_codec(format, isa);
    AlignedBytes books(codec->books_bytes());
    AlignedBytes table(codec->table_bytes(x.size()));
    AlignedBytes packed(codec->packed_bytes(x.size()));
    codec->prepare_books(codebooks, books.data());
    codec->build_table(books.data(), x, table.data());
    const std::array<const std::byte*, 1> tables{table.data()};
    codec->matvec(matrix, {0, y.size()}, books.data(), tables, kernels::Rows::of(y), scratch.data());
    codec->pack(x, packed.data());
    const std::array<const std::byte*, 1> tokens{packed.data()};
    codec->matmul(matrix, {0, y.size()}, books.data(), tokens, kernels::Rows::of(y), scratch.data());
  }
}

void fuzz_records(std::string_view input) {
  if (input.size() < layout_bytes) return;
  const container::Manifest manifest = manifest_of(input);
  const container::RecordLayout& layout = manifest.record;
  auto rest = std::as_bytes(std::span(input)).subspan(layout_bytes);
  const auto take = [&](std::size_t count) {
    const auto taken = rest.first(std::min(count, rest.size()));
    rest = rest.subspan(taken.size());
    return std::vector(taken.begin(), taken.end());
  };
  auto record = take(layout.used_bytes);
  const auto block = take(container::codebook_block_bytes(layout.format));
  require(container::parse_usage(rest, manifest).size() <= 4, "a usage list names each expert once");

  container::record_fault(layout, manifest.banks[0], 0, record);
  // No mutation keeps a checksum, so the record gets a new one to reach the checks and kernels behind it.
  if (record.size() == layout.used_bytes) {
    record.resize(layout.stride);
    container::seal_record(layout, manifest.banks[0], 0, record);
  }
  const auto fault = container::record_fault(layout, manifest.banks[0], 0, record);
  if (!fault.empty()) fail(ErrorCode::bad_file, "{}", fault);
  const auto codebooks = container::decode_codebooks(layout.format, manifest.banks[0], block, "codebooks.bin");
  multiply_on_every_isa(layout.format, std::span(codebooks).first(layout.format.codebook_values()),
                        layout.matrices[2].view(record.data()));
}

std::vector<std::string> record_seeds() {
  constexpr std::array<std::array<char, layout_bytes>, 5> layouts{{{0, 0, 3, 8, 15, 8, 64, 16, 8},
                                                                   {0, 0, 4, 8, 63, 6, 64, 8, 16},
                                                                   {1, 0, 2, 3, 4, 8, 0, 6, 9},
                                                                   {1, 1, 6, 0, 0, 0, 0, 16, 8},
                                                                   {1, 2, 0, 0, 0, 0, 0, 32, 32}}};
  std::vector<std::string> seeds;
  for (const auto& choices : layouts) {
    const std::string start(choices.begin(), choices.end());
    const container::Manifest manifest = manifest_of(start);
    const container::RecordLayout& layout = manifest.record;
    std::vector<std::byte> record(layout.stride, std::byte{3});
    container::seal_record(layout, manifest.banks[0], 0, record);
    const std::vector<float> values(container::matrix_kinds * layout.format.codebook_values(), 0.5F);
    seeds.push_back(start + as_text(std::span(record).first(layout.used_bytes)) +
                    as_text(container::encode_codebooks(layout.format, manifest.banks[0], values)) +
                    read_bytes(data_dir() / "usage.waste"));
  }
  return seeds;
}

/// An index starts with a brace; a shard starts with its header's length.
void fuzz_safetensors(std::string_view input) {
  if (input.starts_with('{')) {
    checkpoint::parse_index(input, "index.json");
    return;
  }
  constexpr std::uint64_t file_bytes = 100000;
  for (const auto& [name, tensor] : checkpoint::parse_header(input, file_bytes, "shard")) {
    require(tensor.offset <= file_bytes && tensor.bytes <= file_bytes - tensor.offset, "a tensor lies inside its file");
  }
}

std::vector<std::string> safetensors_seeds() {
  const std::string header = R"({"__metadata__": {"format": "pt"},
      "a.weight": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]},
      "b_packed": {"dtype": "U8", "shape": [4], "data_offsets": [12, 16]}})";
  const std::uint64_t length = header.size();
  return {as_text(std::as_bytes(std::span(&length, 1))) + header,
          R"({"metadata": {"total_size": 16}, "weight_map": {"a.weight": "one.safetensors", "b": "two.safetensors"}})"};
}

/// tokenizer.json, or tokenizer.model and then specials.json.
void fuzz_tokenizer(std::string_view input) {
  const std::size_t specials = std::min(input.find('['), input.size());
  const auto vocabulary = input.starts_with('{')
                              ? text::Vocabulary::from_tokenizer_json(input)
                              : text::Vocabulary::from_tiktoken(input.substr(0, specials), input.substr(specials));
  std::vector<Token> tokens;
  for (const text::Mode mode : {text::Mode::plain, text::Mode::markup}) {
    vocabulary.encode("abc a  12 e\xCC\x81\xFF<|im_end|>[BOS]", mode, tokens);
  }
  for (const Token token : tokens) require(!vocabulary.bytes(token).empty(), "every token that is made has bytes");
}

std::vector<std::string> tokenizer_seeds() {
  synth::TokenizerFiles files = synth::byte_tokenizer(272, {"<|im_end|>"});
  const auto shape = [](const char* name) {
    const std::string lines = read_bytes(data_dir() / "tokenizers" / name);
    return lines.substr(0, lines.find('\n'));
  };
  return {shape("deepseek.jsonl"),
          shape("mixtral.jsonl"),
          shape("normalized.jsonl"),
          files["tokenizer.model"] + "YWI= 256\nYWJj 257\n",
          files["tokenizer.model"] + files["specials.json"],
          R"({"added_tokens": [{"id": 9, "content": "<|im_end|>", "special": true, "normalized": false},
                               {"id": 10, "content": "  ", "special": false, "normalized": true}],
              "normalizer": {"type": "NFC"},
              "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
                  {"type": "Digits", "individual_digits": true}, {"type": "ByteLevel", "use_regex": true}]},
              "model": {"type": "BPE", "merges": ["a b", ["ab", "c"], "Ġ a"],
                        "vocab": {"a": 0, "b": 1, "c": 2, "Ġ": 3, "ab": 4, "abc": 5, "Ġa": 6, "1": 7, "2": 8}}})"};
}

void fuzz_state(std::string_view input) { engine::parse_state_summary(input, "state"); }

std::vector<std::string> state_seeds() {
  constexpr std::size_t header_bytes = 32;
  const TempDir directory;
  engine::write_state_file(directory / "state",
                           {.keys = {1, -2}, .content = {{1, 2}, {{"a.png", "bytes"}}, {1}}, .note = "note"}, {});
  return {read_bytes(directory / "state").substr(header_bytes)};
}

/// Two bytes of 0xFF, which no template holds, may part the template from a client's text.
void fuzz_template(std::string_view input) {
  const std::size_t end = std::min(input.find("\xFF\xFF"), input.size());
  auto messages = nlohmann::ordered_json::parse(
      R"([{"role": "user", "content": " \u00df\n\u597d", "calls": [{"a": 1.5, "b": [null, true, -7]}]}])");
  messages.push_back({{"role", "tool"}, {"content", input.substr(end)}});
  const std::array<jinja::Variable, 1> variables{{{"messages", messages}}};
  const jinja::Limits limits{.steps = 50'000, .memory_bytes = std::size_t{1} << 22};
  const jinja::Text text = jinja::Template(input.substr(0, end), "template").render(variables, {limits});
  for (const jinja::Span& span : text.spans()) require(is_valid_utf8(span.bytes), "each span is whole characters");
}

std::vector<std::string> template_seeds() {
  std::vector<std::string> seeds{
      "{% for m in messages %}{{ m|tojson ~ m.content.split()|last }}{% endfor %}\xFF\xFF a b"};
  // The language's test cases that have an answer, each after a `set` of its variables.
  std::istringstream lines(read_bytes(data_dir() / "templates/language.jsonl"));
  std::string variables;
  for (std::string line; std::getline(lines, line);) {
    const auto row = nlohmann::ordered_json::parse(line);
    if (row.is_array() && row[1].is_string()) seeds.push_back(variables + row[0].get<std::string>());
    if (row.is_array()) continue;
    for (auto at = row.begin(); at != row.end(); ++at) {
      variables += "{% set " + at.key() + " = " + (at->is_null() ? "none" : at->dump()) + " %}";
    }
  }
  return seeds;
}

void fuzz_schema(std::string_view input) {
  require(grammar::objection_to(grammar::schema_grammar(std::string(input), "schema")).empty(), "its grammar compiles");
}

std::vector<std::string> schema_seeds() {
  std::vector<std::string> seeds;
  std::istringstream lines(read_bytes(data_dir() / "schemas.jsonl"));
  for (std::string line; std::getline(lines, line);) seeds.push_back(line);
  return seeds;
}

}  // namespace

std::span<const FuzzTarget> fuzz_targets() {
  static constexpr std::array<FuzzTarget, 7> targets{{{"manifest", fuzz_manifest, manifest_seeds},
                                                      {"records", fuzz_records, record_seeds},
                                                      {"safetensors", fuzz_safetensors, safetensors_seeds},
                                                      {"tokenizer", fuzz_tokenizer, tokenizer_seeds},
                                                      {"template", fuzz_template, template_seeds},
                                                      {"schema", fuzz_schema, schema_seeds},
                                                      {"state", fuzz_state, state_seeds}}};
  return targets;
}

}  // namespace waste::test
