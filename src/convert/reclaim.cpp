#include "convert/reclaim.hpp"

#include <algorithm>

#include "convert/container_files.hpp"
#include "io/atomic_file.hpp"
#include "io/file.hpp"
#include "io/links.hpp"
#include "io/paths.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

class PartlyReclaimedSource final : public checkpoint::Source {
 public:
  PartlyReclaimedSource(const Source& source, const OutputDirectory& output) : source_(source), output_(output) {
    if (!output.journal()) return;
    for (const auto& [file, seen] : output.journal()->shards) {
      if (std::filesystem::exists(output.kept_opening(file)) && !source.find(file)) reclaimed_[file] = seen.info;
    }
  }

  std::string name() const override { return source_.name(); }
  std::size_t connections() const override { return source_.connections(); }

  std::optional<checkpoint::FileInfo> find(const std::string& file) const override {
    return reclaimed_.contains(file) ? reclaimed_.at(file) : source_.find(file);
  }

  void read(const std::string& file, std::uint64_t offset, std::span<std::byte> out) const override {
    if (reclaimed_.contains(file)) {
      io::File(output_.kept_opening(file)).read(offset, out);
    } else {
      source_.read(file, offset, out);
    }
  }

 private:
  const Source& source_;
  const OutputDirectory& output_;
  std::map<std::string, checkpoint::FileInfo> reclaimed_;
};

}  // namespace

bool ShardUse::feeds(const Step& step) const {
  return std::ranges::any_of(step.blocks, [&](const checkpoint::Block& block) { return block.lies_in(index); });
}

std::vector<ShardUse> find_shard_uses(const checkpoint::Checkpoint& checkpoint, std::span<const Step> steps) {
  std::vector<ShardUse> uses(checkpoint.shards().size());
  for (std::size_t index = 0; index < steps.size(); ++index) {
    for (const checkpoint::Block& block : steps[index].blocks) {
      for (const checkpoint::Tensor* tensor : {block.values, block.scales}) {
        if (tensor != nullptr) uses[tensor->shard] = {&checkpoint.shards()[tensor->shard], tensor->shard, index};
      }
    }
  }
  std::erase_if(uses, [](const ShardUse& use) { return use.shard == nullptr; });
  std::ranges::sort(uses, {}, [](const ShardUse& use) { return std::pair(use.last_step, use.index); });
  return uses;
}

std::unique_ptr<checkpoint::Source> with_reclaimed_shards(const checkpoint::Source& source,
                                                          const OutputDirectory& output) {
  return std::make_unique<PartlyReclaimedSource>(source, output);
}

void require_reclaimable(const std::filesystem::path& directory, std::span<const ShardUse> shards) {
  if (!io::may_write(directory)) {
    fail(ErrorCode::io, "--reclaim cannot delete from {}, which is read-only", directory.string());
  }
  for (const ShardUse& use : shards) {
    const auto path = directory / use.shard->file;
    if (!io::is_link(path)) continue;
    fail(ErrorCode::invalid_argument, "{} is a symbolic link, so --reclaim would free no space", path.string());
  }
}

void require_unchanged(const checkpoint::Source& source, const checkpoint::Shard& shard) {
  if (source.find(shard.file).value_or(shard.info) == shard.info) return;
  fail(ErrorCode::io, "{} changed during the conversion", source.name_of(shard.file));
}

void reclaim_shard(const checkpoint::Source& directory, const checkpoint::Shard& shard, const OutputDirectory& output) {
  require_unchanged(directory, shard);
  std::string opening(shard.opening_bytes, '\0');
  directory.read(shard.file, 0, std::as_writable_bytes(std::span(opening)));
  io::write_file_atomically(output.kept_opening(shard.file), opening);
  remove_file(directory.name_of(shard.file));
}

}  // namespace waste::convert
