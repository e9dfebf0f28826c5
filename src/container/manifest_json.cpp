// The manifest to and from its text.

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "container/manifest.hpp"
#include "container/manifest_section.hpp"
#include "container/seal.hpp"
#include "container/waste_models.hpp"
#include "kernels/rotation/rotation.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"

namespace waste::container {
namespace {

using kernels::ExpertEncoding;
using kernels::ExpertFormat;
using kernels::TrunkFormat;

constexpr std::uint64_t max_small_number = std::uint64_t{1} << 20;
constexpr std::uint64_t max_v0_codebook_base = 65535;

/// The manifest's `fmt` for each TrunkFormat, its `encoding` for each ExpertEncoding, and its `scale_type` for each
/// NumberType that a scale can have.
constexpr std::array<std::uint64_t, 7> trunk_format_ids{0, 2, 3, 7, 16, 17, 18};
constexpr std::array<std::string_view, 8> encoding_names{"vq", "nibble", "mxfp4", "bf16", "f16", "f32", "fp8", "int4"};
constexpr std::array<std::string_view, 3> scale_type_names{"f32", "f16", "bf16"};
constexpr std::string_view rotation_name = "hadamard128";

unsigned read_version(const Section& top) {
  const std::uint64_t version = top.required_number("format_version", 0, UINT32_MAX);
  if (version > 2) {
    fail(ErrorCode::unsupported, "{} is of format version {}, and this release reads 0 to 2; upgrade waste-pipe",
         top.source(), version);
  }
  return static_cast<unsigned>(version);
}

/// In version 2 every key that can change an answer must be understood. That lets later releases add encodings,
/// widths and transforms without a new version, and keeps this one from running them wrongly.
void refuse_later_keys(const Section& top) {
  top.allow_only(
      {"format_version", "arch", "tensor_prefix", "config", "expert_quant", "layers", "trunk", "source", "seal"});
  Section(top.member("expert_quant"), "expert_quant.", top.source())
      .allow_only({"encoding", "width", "intermediate", "stages", "vec_dim", "entries", "index_bits", "index_block",
                   "group_rows", "group_cols", "scale_type", "input"});
  for (const Json& bank : top.member("layers")) {
    Section(bank, "a layer's ", top.source())
        .allow_only({"file", "experts", "bytes", "codebook_base", "codebooks_crc32"});
  }
  for (const Json& tensor : top.member("trunk")) {
    Section(tensor, "a trunk tensor's ", top.source())
        .allow_only({"name", "shape", "fmt", "off", "bytes", "crc32", "group", "scale_off", "scale_crc32",
                     "scale_blocks", "input"});
  }
}

/// Whether inputs of up to `width` values are rotated. Earlier versions ignore the key, as any that they do not know.
bool read_rotation(const Section& entry, unsigned version, std::size_t width) {
  if (version < 2 || entry.member("input").is_null()) return false;
  if (entry.member("input") != rotation_name) {
    entry.refuse("input", fmt::format("is not {}, which this release reads; upgrade waste-pipe", rotation_name));
  }
  if (width > kernels::max_rotated_width) entry.refuse("input", "is set for rows that are too long to rotate");
  return true;
}

ExpertFormat read_published_format(const Section& quant, const ExpertFormat& named) {
  if (named.encoding == ExpertEncoding::mxfp4) return ExpertFormat::mxfp4();
  if (!named.has_groups()) return ExpertFormat::floats(named.number_type());
  const std::size_t cols = quant.required_number("group_cols", 0, max_small_number);
  const std::size_t rows = quant.required_number("group_rows", 0, max_small_number);
  const auto type = std::ranges::find(scale_type_names, quant.name("scale_type"));
  if (type == scale_type_names.end()) quant.refuse("scale_type", "is not f32, f16 or bf16");
  const auto scale_type = static_cast<kernels::NumberType>(type - scale_type_names.begin());
  const ExpertFormat format =
      named.encoding == ExpertEncoding::fp8 ? ExpertFormat::fp8(rows, cols) : ExpertFormat::int4(cols, scale_type);
  if (format.group_rows != rows) quant.refuse("group_rows", "must be 1 for int4");
  if (format.scale_type != scale_type) quant.refuse("scale_type", "must be f32 for fp8");
  return format;
}

/// Ranges are left to lay_out_record().
ExpertFormat read_expert_format(const Section& quant, FormatVersion version) {
  ExpertFormat format;
  if (version == FormatVersion::v1) {
    const std::string name = quant.name("encoding");
    const auto known = std::ranges::find(encoding_names, name);
    if (known == encoding_names.end()) {
      fail(ErrorCode::unsupported, "{}: expert_quant.encoding is \"{}\", and this release reads {}; upgrade waste-pipe",
           quant.source(), name, fmt::join(encoding_names, ", "));
    }
    format.encoding = static_cast<ExpertEncoding>(known - encoding_names.begin());
  }
  if (!format.has_codebooks()) return read_published_format(quant, format);
  if (format.encoding == ExpertEncoding::nibble) {
    format = ExpertFormat::nibble(0);
    format.stages = quant.required_number("stages", 0, max_small_number);
    return format;
  }
  format.stages = quant.number("stages", 0, max_small_number).value_or(3);
  format.vec_dim = quant.number("vec_dim", 0, max_small_number).value_or(8);
  format.entries = quant.number("entries", 0, max_small_number).value_or(256);
  format.index_bits = quant.number("index_bits", 0, max_small_number).value_or(8);
  format.index_block = quant.number("index_block", 0, max_small_number).value_or(0);
  return format;
}

ExpertShape read_expert_shape(const Section& quant, const Section& config, FormatVersion version) {
  if (version == FormatVersion::v1) {
    return {quant.required_number("width", 1, max_small_number),
            quant.required_number("intermediate", 1, max_small_number)};
  }
  const std::uint64_t latent = config.number("routed_expert_hidden_size", 0, max_small_number).value_or(0);
  return {latent > 0 ? latent : config.required_number("hidden_size", 1, max_small_number),
          config.required_number("moe_intermediate_size", 1, max_small_number)};
}

std::size_t read_layer_number(const std::string& key, const Section& top) {
  std::size_t layer = max_layers;
  std::from_chars(key.data(), key.data() + key.size(), layer);
  if (layer >= max_layers || std::to_string(layer) != key) {
    top.refuse("layers", fmt::format("has a key that is not a layer number below {}", max_layers));
  }
  return layer;
}

Bank read_bank(std::size_t layer, const Section& entry, const RecordLayout& record) {
  Bank bank{layer, entry.name("file"), entry.required_number("experts", 1, max_experts)};
  if (!is_bare_name(bank.file)) entry.refuse("file", "must name a file in the container's own directory");
  const std::uint64_t bytes = entry.required_number("bytes", 1, max_file_bytes);
  bank.stride = bytes / bank.experts;
  if (bytes % (bank.experts * record_alignment) != 0 || bank.stride < record.stride) {
    entry.refuse("bytes", fmt::format("is {}, but {} experts of this shape and format take {}", bytes, bank.experts,
                                      bank.experts * record.stride));
  }
  if (record.format.stages > 0) {
    const bool v1 = record.version == FormatVersion::v1;
    bank.codebook_base = entry.number("codebook_base", 0, v1 ? max_small_number : max_v0_codebook_base).value_or(0);
    bank.codebooks_crc = entry.checksum("codebooks_crc32", v1);
  }
  return bank;
}

void read_experts(const Section& top, unsigned version, Manifest& manifest) {
  const Json& layers = top.member("layers");
  if (!layers.is_object()) top.refuse("layers", "is missing or not an object");
  if (layers.empty()) return;
  const Section quant(top.member("expert_quant"), "expert_quant.", top.source());
  const Section config(*manifest.config, "config.", top.source());
  ExpertFormat format = read_expert_format(quant, manifest.version);
  const ExpertShape shape = read_expert_shape(quant, config, manifest.version);
  format.rotated = read_rotation(quant, version, std::max(shape.width, shape.intermediate));
  manifest.record = lay_out_record(manifest.version, format, shape, top.source());
  for (const auto& item : layers.items()) {
    const std::size_t layer = read_layer_number(item.key(), top);
    const Section entry(item.value(), fmt::format("layers.{}.", layer), top.source());
    manifest.banks.push_back(read_bank(layer, entry, manifest.record));
  }
}

std::vector<std::size_t> read_shape(const Section& entry) {
  const Json& shape = entry.member("shape");
  if (!shape.is_array() || !std::ranges::all_of(shape, &Json::is_number_unsigned)) {
    entry.refuse("shape", "is missing or not a list of whole numbers");
  }
  return shape.get<std::vector<std::size_t>>();
}

TrunkTensor read_tensor(const Json& object, unsigned version, bool has_checksums, std::string_view source) {
  const Section unnamed(object, "a trunk tensor's ", source);
  std::string name = unnamed.name("name");
  if (name.empty()) unnamed.refuse("name", "is missing");
  const Section entry(object, fmt::format("tensor {}: ", name), source);

  const auto id = std::ranges::find(trunk_format_ids, entry.number("fmt", 0, max_small_number).value_or(0));
  if (id == trunk_format_ids.end())
    entry.refuse("fmt", fmt::format("is none of {}, which this release reads; upgrade waste-pipe",
                                    fmt::join(trunk_format_ids, ", ")));
  const auto format = static_cast<TrunkFormat>(id - trunk_format_ids.begin());
  const bool has_scales = kernels::RowFormat{format}.has_scales();
  const std::size_t usual_group = kernels::RowFormat().group;
  const std::size_t group = has_scales ? entry.number("group", 1, max_small_number).value_or(usual_group) : usual_group;

  TrunkTensor tensor = describe_tensor(std::move(name), read_shape(entry), format, group, source);
  tensor.row.rotated = read_rotation(entry, version, tensor.row.cols);
  tensor.code_offset = entry.number("off", 0, max_file_bytes).value_or(0);
  tensor.code_crc = entry.checksum("crc32", has_checksums);
  if (has_scales) {
    tensor.scale_offset = entry.number("scale_off", 0, max_file_bytes).value_or(0);
    tensor.scale_crc = entry.checksum("scale_crc32", has_checksums);
    const Json& blocks = entry.member("scale_blocks");
    if (version == 2 && !blocks.is_null() && !blocks.is_boolean()) entry.refuse("scale_blocks", "is not true or false");
    tensor.has_scale_blocks = version == 2 && blocks == true;
  }
  return tensor;
}

Json expert_quant_json(const RecordLayout& record) {
  const ExpertFormat& format = record.format;
  Json quant = Json::object();
  if (format.has_codebooks()) quant["stages"] = format.stages;
  if (format.rotated) quant["input"] = rotation_name;
  if (format.has_groups()) {
    quant["group_rows"] = format.group_rows;
    quant["group_cols"] = format.group_cols;
    quant["scale_type"] = scale_type_names.at(static_cast<std::size_t>(format.scale_type));
  }
  if (format.encoding == ExpertEncoding::vq) {
    quant["vec_dim"] = format.vec_dim;
    quant["entries"] = format.entries;
    quant["index_bits"] = format.index_bits;
    quant["index_block"] = format.index_block;
  }
  if (record.version == FormatVersion::v0) {
    quant["fmt"] = format.index_bits == 6 || format.stages == 2 ? format_label(format) : "VQ3R";
    quant["bits_per_weight"] = static_cast<double>(format.stages * format.index_bits) / format.vec_dim;
  } else {
    quant["encoding"] = encoding_name(format.encoding);
    quant["width"] = record.shape.width;
    quant["intermediate"] = record.shape.intermediate;
  }
  return quant;
}

Json bank_json(const Bank& bank) {
  Json entry;
  entry["file"] = bank.file;
  entry["experts"] = bank.experts;
  entry["bytes"] = bank.bytes();
  entry["codebook_base"] = bank.codebook_base;
  if (bank.codebooks_crc) entry["codebooks_crc32"] = *bank.codebooks_crc;
  return entry;
}

Json tensor_json(const TrunkTensor& tensor) {
  Json entry;
  entry["name"] = tensor.name;
  entry["fmt"] = trunk_format_ids[static_cast<std::size_t>(tensor.row.format)];
  entry["shape"] = tensor.shape;
  entry["off"] = tensor.code_offset;
  entry["bytes"] = tensor.code_bytes() + tensor.scale_bytes();
  if (tensor.row.has_scales()) {
    entry["group"] = tensor.row.group;
    entry["scale_off"] = tensor.scale_offset;
  }
  if (tensor.row.rotated) entry["input"] = rotation_name;
  if (tensor.code_crc) entry["crc32"] = *tensor.code_crc;
  if (tensor.scale_crc) entry["scale_crc32"] = *tensor.scale_crc;
  if (tensor.has_scale_blocks) entry["scale_blocks"] = true;
  return entry;
}

}  // namespace

std::string_view encoding_name(ExpertEncoding encoding) { return encoding_names[static_cast<std::size_t>(encoding)]; }

FlatConfig flatten_config(const Json& config, std::string_view source) {
  if (!config.is_object()) fail(ErrorCode::bad_file, "{}: the config is missing or not an object", source);
  const auto text = config.find("text_config");
  if (text == config.end() || !text->is_object()) return {std::make_shared<Json>(config), ""};
  auto flat = std::make_shared<Json>(*text);
  Json& outer = (*flat)["_outer"] = config;
  outer.erase("text_config");
  return {std::move(flat), "language_model."};
}

Manifest parse_manifest(std::string_view text, std::string_view source) {
  if (text.size() > max_manifest_bytes) {
    fail(ErrorCode::bad_file, "{} is larger than the limit of {}", source, format_size(max_manifest_bytes));
  }
  const Json json = parse_json(text, source);
  const Section top(json, "", source);
  const unsigned version = read_version(top);
  check_seal(json, source);
  if (version == 2) refuse_later_keys(top);
  Manifest manifest{version == 0 ? FormatVersion::v0 : FormatVersion::v1, top.name("arch"), top.name("tensor_prefix")};
  if (version == 2 || json.contains("seal")) read_seal(json, source, manifest);
  FlatConfig flat = flatten_config(top.member("config"), source);
  manifest.config = std::move(flat.config);
  if (manifest.prefix.empty()) manifest.prefix = flat.prefix;

  read_experts(top, version, manifest);
  const Json& trunk = top.member("trunk");
  if (!trunk.is_array()) top.refuse("trunk", "is missing or not a list");
  for (const Json& entry : trunk)
    manifest.trunk.push_back(read_tensor(entry, version, version > 0 || manifest.is_sealed(), source));
  adopt_waste_tensors(manifest);
  manifest.sort();
  return manifest;
}

std::string format_manifest(const Manifest& manifest) {
  Json json;
  json["format_version"] = manifest.format_version();
  json["arch"] = manifest.architecture;
  json["tensor_prefix"] = manifest.prefix;
  json["config"] = *manifest.config;
  if (!manifest.banks.empty()) json["expert_quant"] = expert_quant_json(manifest.record);
  Json& layers = json["layers"] = Json::object();
  for (const Bank& bank : manifest.banks) layers[std::to_string(bank.layer)] = bank_json(bank);
  Json& trunk = json["trunk"] = Json::array();
  for (const TrunkTensor& tensor : manifest.trunk) trunk.push_back(tensor_json(tensor));
  if (manifest.is_sealed()) write_seal(manifest, json);
  return json.dump() + "\n";
}

}  // namespace waste::container
