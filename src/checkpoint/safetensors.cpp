#include "checkpoint/safetensors.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>

#include "checkpoint/source.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"

namespace waste::checkpoint {
namespace {

constexpr std::size_t length_field_bytes = 8;
constexpr std::uint64_t max_tensor_bytes = std::uint64_t{1} << 48;

/// A parsed value takes tens of bytes however short its text, so the number of values is limited too.
Json parse_object(std::string_view text, std::string_view file) {
  const auto separators = std::ranges::count_if(text, [](char c) { return c == ',' || c == '['; });
  if (static_cast<std::size_t>(separators) > max_tensors) {
    fail(ErrorCode::bad_file, "{} holds more than the limit of {} values", file, max_tensors);
  }
  Json json = parse_json(text, file);
  if (!json.is_object()) fail(ErrorCode::bad_file, "{} does not hold a JSON object", file);
  return json;
}

bool has_sizes(const Json& entry, const char* key) {
  const auto is_size = [](const Json& n) {
    return n.is_number_unsigned() && n.get<std::uint64_t>() <= max_tensor_bytes;
  };
  return entry.contains(key) && entry[key].is_array() && std::all_of(entry[key].begin(), entry[key].end(), is_size);
}

Tensor parse_tensor(const std::string& name, const Json& entry, std::string_view file) {
  const auto require = [&](bool holds, std::string_view problem) {
    if (!holds) fail(ErrorCode::bad_file, "{}: tensor {} {}", file, printable(name), problem);
  };
  require(entry.contains("dtype") && entry["dtype"].is_string(), "has no dtype");
  require(has_sizes(entry, "shape"), "has no valid shape");
  require(has_sizes(entry, "data_offsets"), "has no valid data_offsets");
  const auto range = entry["data_offsets"].get<std::vector<std::uint64_t>>();
  require(range.size() == 2 && range[0] <= range[1], "has no valid data_offsets");

  Tensor tensor{entry["dtype"], entry["shape"], range[0], range[1] - range[0]};
  std::uint64_t elements = 1;
  for (const std::size_t size : tensor.shape) {
    require(size == 0 || elements <= max_tensor_bytes / size, "has too large a shape");
    elements *= size;
  }
  const std::size_t width = element_bytes(tensor.dtype);
  require(width == 0 || elements * width == tensor.bytes, "has a size that does not match its shape");
  return tensor;
}

void require_disjoint(const Tensors& tensors, std::string_view file) {
  std::vector<const Tensors::value_type*> in_order;
  for (const auto& entry : tensors) {
    if (entry.second.bytes > 0) in_order.push_back(&entry);
  }
  std::ranges::sort(in_order, {}, [](const auto* entry) { return entry->second.offset; });
  const auto clash = std::ranges::adjacent_find(in_order, [](const auto* one, const auto* next) {
    return one->second.offset + one->second.bytes > next->second.offset;
  });
  if (clash == in_order.end()) return;
  fail(ErrorCode::bad_file, "{}: tensors {} and {} overlap", file, printable(clash[0]->first),
       printable(clash[1]->first));
}

}  // namespace

std::uint64_t Tensor::elements() const {
  return std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies<>());
}

std::size_t element_bytes(std::string_view dtype) {
  if (dtype == "I64") return 8;
  if (dtype == "F32" || dtype == "I32") return 4;
  if (dtype == "BF16" || dtype == "F16") return 2;
  return dtype == "U8" || dtype == "I8" || dtype == "F8_E4M3" || dtype == "F8_E8M0" ? 1 : 0;
}

std::uint64_t header_bytes(std::string_view start, std::uint64_t file_bytes, std::string_view file) {
  refuse_lfs_pointer(start, file);
  if (start.size() < length_field_bytes) fail(ErrorCode::bad_file, "{} is too short to be a safetensors file", file);
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), length_field_bytes);
  if (length > max_header_bytes) {
    fail(ErrorCode::bad_file, "{} is not a safetensors file, or its header is over the limit of {}", file,
         format_size(max_header_bytes));
  }
  if (length_field_bytes + length > file_bytes) {
    fail(ErrorCode::bad_file, "{} ends inside its header; the copy is incomplete", file);
  }
  return length_field_bytes + length;
}

Tensors parse_header(std::string_view start, std::uint64_t file_bytes, std::string_view file) {
  const std::uint64_t data_offset = header_bytes(start, std::min<std::uint64_t>(start.size(), file_bytes), file);
  const Json header = parse_object(start.substr(length_field_bytes, data_offset - length_field_bytes), file);
  Tensors tensors;
  std::uint64_t end = 0;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    Tensor tensor = parse_tensor(name, entry, file);
    tensor.offset += data_offset;
    end = std::max(end, tensor.offset + tensor.bytes);
    tensors.emplace(name, std::move(tensor));
  }
  if (end > file_bytes) {
    fail(ErrorCode::bad_file, "{} is {} shorter than the {} that its header describes; the copy is incomplete", file,
         format_size(end - file_bytes), format_size(end));
  }
  require_disjoint(tensors, file);
  return tensors;
}

std::map<std::string, std::vector<std::string>> parse_index(std::string_view text, std::string_view file) {
  const Json index = parse_object(text, file);
  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object()) fail(ErrorCode::bad_file, "{} has no weight_map", file);
  std::map<std::string, std::vector<std::string>> shards;
  for (const auto& [name, value] : map->items()) {
    const auto* shard = value.get_ptr<const std::string*>();
    if (shard == nullptr || !is_bare_name(*shard) || printable(*shard) != *shard) {
      fail(ErrorCode::bad_file, "{}: the shard of {} is not the name of a file in the same directory", file,
           printable(name));
    }
    shards[*shard].push_back(name);
  }
  return shards;
}

std::string printable(std::string_view name, std::size_t longest) {
  std::string shown(name.substr(0, longest));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return shown;
}

}  // namespace waste::checkpoint
