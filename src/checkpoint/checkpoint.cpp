#include "checkpoint/checkpoint.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste::checkpoint {
namespace {

constexpr const char* index_file = "model.safetensors.index.json";
constexpr const char* single_file = "model.safetensors";
/// Enough for most headers, which then take one request.
constexpr std::uint64_t first_read_bytes = 64 * kib;

}  // namespace

Checkpoint::Checkpoint(const Source& source, Quantization quantization) : source_(source), quantization_(quantization) {
  auto index = source.read_whole(index_file, max_index_bytes);
  if (!index) {
    const auto info = source.find(single_file);
    if (!info) fail(ErrorCode::io, "{} has neither {} nor {}", source.name(), single_file, index_file);
    tensors_ = add_shard(single_file, *info);
    return;
  }
  const std::string index_name = source.name_of(index_file);
  const auto listed = parse_index(decode_model_text(std::move(*index), index_name), index_name);
  // transformers would take the single file and other programs the index, so one of the two is stale.
  if (!listed.contains(single_file) && source.find(single_file)) {
    fail(ErrorCode::bad_file, "{} has both {} and an index of other shards; remove whichever is out of date",
         source.name(), single_file);
  }
  for (const auto& [file, names] : listed) {
    const auto info = source.find(file);
    if (!info) fail(ErrorCode::io, "{} is missing, though the index names it", source.name_of(file));
    Tensors held = add_shard(file, *info);
    for (const std::string& name : names) {
      auto tensor = held.extract(name);
      if (!tensor) {
        fail(ErrorCode::bad_file, "{} lacks {}, which the index puts there", source.name_of(file), printable(name));
      }
      tensors_.insert(std::move(tensor));
    }
    if (!held.empty()) {
      fail(ErrorCode::bad_file, "{} holds {}, which the index does not put there; the two are not from one checkpoint",
           source.name_of(file), printable(held.begin()->first));
    }
  }
}

Checkpoint::Checkpoint(const Source& source, Quantization quantization,
                       const std::function<std::string(std::string_view)>& rename)
    : Checkpoint(source, quantization) {
  Tensors published = std::exchange(tensors_, {});
  while (!published.empty()) {
    auto tensor = published.extract(published.begin());
    tensor.key() = rename(tensor.key());
    if (const auto placed = tensors_.insert(std::move(tensor)); !placed.inserted) {
      fail(ErrorCode::bad_file, "{} holds {} under two names", source.name(), printable(placed.position->first));
    }
  }
}

void Checkpoint::split(std::string_view ending, const std::vector<std::string>& parts) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors_) {
    if (name.ends_with(ending)) names.push_back(name);
  }
  for (const std::string& name : names) {
    Tensor part = std::move(tensors_.extract(name).mapped());
    if (part.shape.empty() || part.shape[0] % parts.size() != 0) {
      fail(ErrorCode::bad_file, "{}: {} does not hold {} equal parts", file_of(part), printable(name), parts.size());
    }
    part.shape[0] /= parts.size();
    part.bytes /= parts.size();
    for (const std::string& own_ending : parts) {
      const std::string own = name.substr(0, name.size() - ending.size()) + own_ending;
      if (!tensors_.emplace(own, part).second) {
        fail(ErrorCode::bad_file, "{} holds {} under two names", source_.name(), printable(own));
      }
      part.offset += part.bytes;
    }
  }
}

Tensors Checkpoint::add_shard(const std::string& file, const FileInfo& info) {
  std::string start;
  const auto read_up_to = [&](std::uint64_t end) {
    const std::size_t have = start.size();
    if (end <= have) return;
    start.resize(end);
    source_.read(file, have, std::as_writable_bytes(std::span(start)).subspan(have));
  };
  read_up_to(std::min(info.bytes, first_read_bytes));
  read_up_to(header_bytes(start, info.bytes, source_.name_of(file)));

  Tensors held = parse_header(start, info.bytes, source_.name_of(file));
  for (auto& [name, tensor] : held) tensor.shard = shards_.size();
  shards_.push_back({file, info, start.size()});
  return held;
}

const Tensor* Checkpoint::find(std::string_view name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : &found->second;
}

}  // namespace waste::checkpoint
