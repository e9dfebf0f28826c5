#include "container/usage.hpp"

#include <algorithm>
#include <tuple>

#include "container/bytes.hpp"
#include "io/file.hpp"
#include "support/output_file.hpp"
#include "support/sizes.hpp"
#include "waste/error.hpp"

namespace waste::container {
namespace {

namespace usage_list {
constexpr std::uint32_t signature = 0x47535557;  // WUSG
constexpr std::size_t row_bytes = 16;            // the header, and each entry
constexpr std::uint64_t max_bytes = 16 * mib;
constexpr Field<std::uint32_t> magic{0};
constexpr Field<std::uint32_t> version{4};
constexpr Field<std::uint64_t> clock{8};
constexpr Field<std::uint16_t> layer{0};
constexpr Field<std::uint16_t> expert{2};
constexpr Field<std::uint32_t> hits{4};
}  // namespace usage_list

}  // namespace

std::vector<ExpertUsage> parse_usage(std::span<const std::byte> bytes, const Manifest& manifest) {
  using usage_list::row_bytes;
  std::vector<ExpertUsage> usage;
  if (bytes.size() < row_bytes || usage_list::magic.get(bytes) != usage_list::signature) return usage;
  std::vector<std::vector<bool>> seen(manifest.banks.size());
  for (std::size_t offset = row_bytes; offset + row_bytes <= bytes.size(); offset += row_bytes) {
    const auto row = bytes.subspan(offset);
    const ExpertUsage entry{usage_list::layer.get(row), usage_list::expert.get(row), usage_list::hits.get(row)};
    const Bank* bank = manifest.find_bank(entry.layer);
    if (bank == nullptr || entry.expert >= bank->experts) continue;
    std::vector<bool>& seen_in_bank = seen[bank - manifest.banks.data()];
    seen_in_bank.resize(bank->experts);
    if (!seen_in_bank[entry.expert]) usage.push_back(entry);
    seen_in_bank[entry.expert] = true;
  }
  std::ranges::sort(usage, [](const ExpertUsage& a, const ExpertUsage& b) {
    return std::tie(b.hits, a.layer, a.expert) < std::tie(a.hits, b.layer, b.expert);
  });
  return usage;
}

std::vector<ExpertUsage> read_usage(const std::filesystem::path& path, const Manifest& manifest) {
  try {
    const io::File file(path);
    std::vector<std::byte> bytes(std::min(file.size(), usage_list::max_bytes));
    file.read(0, bytes);
    return parse_usage(bytes, manifest);
  } catch (const Error&) {
    return {};
  }
}

void write_usage(const std::filesystem::path& path, std::span<const ExpertUsage> usage) {
  std::vector<std::byte> bytes((1 + usage.size()) * usage_list::row_bytes);
  std::uint64_t accesses = 0;
  for (std::size_t at = 0; at < usage.size(); ++at) {
    const auto row = std::span(bytes).subspan((1 + at) * usage_list::row_bytes);
    usage_list::layer.set(row, usage[at].layer);
    usage_list::expert.set(row, usage[at].expert);
    usage_list::hits.set(row, usage[at].hits);
    accesses += usage[at].hits;
  }
  usage_list::magic.set(bytes, usage_list::signature);
  usage_list::version.set(bytes, 1);
  usage_list::clock.set(bytes, accesses);
  OutputFile file(path, usage_list_kind());
  file.write(bytes);
  file.commit();
}

}  // namespace waste::container
