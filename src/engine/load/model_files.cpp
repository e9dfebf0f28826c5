#include "engine/load/model_files.hpp"

#include <algorithm>
#include <array>

#include "container/sealed_files.hpp"
#include "container/usage.hpp"
#include "engine/load/warm_start.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"

namespace waste::engine {
namespace {

bool is_present(const std::filesystem::path& file) {
  std::error_code unknown;
  return std::filesystem::is_regular_file(file, unknown);
}

/// Whether a possibly partial copy agrees with its original at two of its start, middle and end. One that differs is
/// damage to either, which the checks of each read will find.
bool samples_agree(const io::File& original, const io::File& copy) {
  const std::uint64_t size = std::min(original.size(), copy.size());
  std::array<std::byte, io::block_bytes> ours{};
  std::array<std::byte, io::block_bytes> theirs{};
  const std::size_t bytes = std::min<std::uint64_t>(size, ours.size());
  return 2 <= std::ranges::count_if(std::array{std::uint64_t{0}, (size - bytes) / 2, size - bytes},
                                    [&](std::uint64_t offset) {
                                      original.read(offset, std::span(ours).first(bytes));
                                      copy.read(offset, std::span(theirs).first(bytes));
                                      return ours == theirs;
                                    });
}

const container::Container& require_container(const Description& description) {
  if (description.container() == nullptr) {
    fail(ErrorCode::invalid_argument, "a config holds no weights; make a container from it with convert or synth");
  }
  return *description.container();
}

}  // namespace

ModelFiles::ModelFiles(const Description& description, const EngineOptions& options)
    : description_(description),
      container_(require_container(description)),
      mirrors_(options.mirrors),
      usage_file_(options.usage_file),
      access_(options.pipeline.direct_io ? io::File::Access::direct : io::File::Access::buffered),
      verify_(options.verify),
      on_note_(options.on_note) {
  container::check_sealed_files(container_.directory(), container_.manifest());
  for (const std::filesystem::path& mirror : mirrors_) check_mirror(mirror);
}

void ModelFiles::check_mirror(const std::filesystem::path& mirror) const {
  std::vector<std::string> names{std::string(container::trunk_file)};
  for (const container::Bank& bank : container_.manifest().banks) names.push_back(bank.file);
  std::erase_if(names, [&](const std::string& name) { return !is_present(mirror / name); });
  if (names.empty()) fail(ErrorCode::io, "the mirror {} holds none of the container's banks", mirror.string());
  for (const std::string& name : names) {
    if (!samples_agree(io::File(container_.directory() / name), io::File(mirror / name))) {
      fail(ErrorCode::bad_file, "{} is not a copy of {}; waste-pipe verify tells whether the latter is sound",
           (mirror / name).string(), (container_.directory() / name).string());
    }
  }
}

pipeline::Copies ModelFiles::open(std::string_view name) const {
  pipeline::Copies copies{std::make_shared<io::File>(container_.directory() / name, access_)};
  for (const std::filesystem::path& mirror : mirrors_) {
    copies.push_back(is_present(mirror / name) ? std::make_shared<io::File>(mirror / name, access_) : nullptr);
  }
  return copies;
}

template <class Check>
void ModelFiles::noting_damage(const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    if (!mirrors_.empty() && on_note_ && !told_of_damage_.exchange(true)) {
      on_note_(fmt::format("trying another copy, since {}", error.what()));
    }
    throw;
  }
}

std::unique_ptr<pipeline::TrunkStream> ModelFiles::stream_trunk(const TrunkOnDisk& trunk, pipeline::Pipeline& pipeline,
                                                                pipeline::Executor& executor, std::size_t buffers) {
  const std::vector<pipeline::Extent>& extents = trunk.placement().extents();
  if (extents.empty()) return nullptr;
  const auto check = [this, &trunk, &executor](std::size_t index, std::span<const std::byte> codes,
                                               const io::Source& source) {
    noting_damage([&] { trunk.check_extent(index, codes, source, executor); });
  };
  return std::make_unique<pipeline::TrunkStream>(pipeline, open(container::trunk_file), extents, buffers, check);
}

std::unique_ptr<pipeline::TrunkStream> ModelFiles::stream_extents(pipeline::Pipeline& pipeline,
                                                                  pipeline::TrunkStream::Limits limits,
                                                                  pipeline::ExtentCheck check) {
  const auto noted = [this, check = std::move(check)](std::size_t index, std::span<const std::byte> bytes,
                                                      const io::Source& source) {
    noting_damage([&] { check(index, bytes, source); });
  };
  return std::make_unique<pipeline::TrunkStream>(pipeline, open(container::trunk_file), limits, noted);
}

pipeline::Experts ModelFiles::open_experts() {
  const container::Manifest& manifest = container_.manifest();
  pipeline::Experts experts{.shape = description_.expert_shape()};
  std::vector<container::RecordChecker::Copies> banks;
  for (const container::Bank& bank : manifest.banks) {
    const std::span<const float> books = codebooks_.emplace_back(container_.read_codebooks(bank));
    const std::size_t each = books.size() / container::matrix_kinds;
    experts.banks.push_back(
        {open(bank.file), {books.first(each), books.subspan(each, each), books.last(each)}, bank.stride});
    banks.emplace_back();
    for (const auto& copy : experts.banks.back().copies)
      banks.back().push_back(std::static_pointer_cast<const io::File>(copy));
  }
  checker_.emplace(container_, std::move(banks),
                   verify_ ? std::chrono::seconds(0) : container::RecordChecker::usual_trust);
  for (std::size_t bank = 0; verify_ && bank < experts.banks.size(); ++bank) checker_->check_stored(bank, 0);
  experts.check = [this](pipeline::ExpertId id, std::span<const std::byte> record, const io::Source& source) {
    noting_damage([&] { checker_->check(id.bank, id.expert, record, &source); });
  };
  return experts;
}

std::filesystem::file_time_type ModelFiles::snapshots_valid_from() const {
  if (container_.manifest().is_sealed()) return std::filesystem::file_time_type::min();
  std::error_code gone;
  auto latest = last_write_time(container_.trunk_path(), gone);
  for (const container::Bank& bank : container_.manifest().banks) {
    latest = std::max(latest, last_write_time(container_.bank_path(bank), gone));
  }
  return latest;
}

std::filesystem::path ModelFiles::fallback_usage_file() const {
  return user_cache_dir() / "usage" / fmt::format("{:016x}.waste", container_.fingerprint());
}

std::vector<pipeline::ExpertId> ModelFiles::read_usage() const {
  std::filesystem::path file = usage_file_.empty() ? container_.directory() / container::usage_file : usage_file_;
  try {
    std::error_code absent;
    if (usage_file_.empty() && std::filesystem::is_directory(user_cache_dir() / "usage", absent)) {
      const std::filesystem::path own = fallback_usage_file();
      if (is_present(own) && last_write_time(own, absent) >= last_write_time(file, absent)) file = own;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a user without a home has no list of their own
  }

  return expert_ids(container::read_usage(file, container_.manifest()), container_.manifest());
}

std::filesystem::path ModelFiles::write_usage(const std::vector<pipeline::CachedExpert>& cached) const {
  const std::vector<container::ExpertUsage> usage = expert_usage(cached, container_.manifest());
  std::filesystem::path file = usage_file_.empty() ? container_.directory() / container::usage_file : usage_file_;
  try {
    container::write_usage(file, usage);
  } catch (const Error&) {
    if (!usage_file_.empty()) throw;
    file = fallback_usage_file();
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(file.parent_path(), reported_by_the_write);
    container::write_usage(file, usage);
  }
  return file;
}

}  // namespace waste::engine
