#include "container/record_checker.hpp"

#include <algorithm>

#include "container/checksums.hpp"
#include "support/fail.hpp"

namespace waste::container {
namespace {

constexpr std::uint64_t known = std::uint64_t{1} << 32;

}  // namespace

RecordChecker::RecordChecker(const Container& container, std::vector<Copies> banks, std::chrono::seconds trust)
    : manifest_(container.manifest()), banks_(std::move(banks)), trust_s_(static_cast<std::uint32_t>(trust.count())) {
  std::vector<std::uint32_t> listed;
  if (manifest_.is_sealed()) listed = read_record_checksums(container.directory() / checksums_file, manifest_);
  auto next = listed.begin();
  for (std::size_t bank = 0; bank < banks_.size(); ++bank) {
    trusted_until_.emplace_back(manifest_.banks[bank].experts * banks_[bank].size());
    auto& checksums = checksums_.emplace_back(manifest_.banks[bank].experts);
    if (manifest_.is_sealed()) {
      for (std::atomic<std::uint64_t>& checksum : checksums) checksum = known | *next++;
    } else {
      checksums[0] = known | stored_checksum(bank, 0);
    }
  }
  for (std::size_t bank = 0; manifest_.is_sealed() && bank < banks_.size(); ++bank) refuse_foreign_bank(bank);
}

/// Mere damage is left until the expert is needed, when a mirror may make up for it.
void RecordChecker::refuse_foreign_bank(std::size_t bank) const {
  if ((known | stored_checksum(bank, 0)) == checksums_[bank][0]) return;
  const std::vector<std::byte> record = read_stored(bank, 0, manifest_.record.used_bytes);
  if (record_fault(manifest_.record, manifest_.banks[bank], 0, record).empty()) check(bank, 0, record);
}

void RecordChecker::check(std::size_t bank, std::size_t expert, std::span<const std::byte> record,
                          const io::Source* source) const {
  const Bank& stored = manifest_.banks.at(bank);
  if (expert >= stored.experts) fail(ErrorCode::invalid_argument, "layer {} has no expert {}", stored.layer, expert);
  const Copies& copies = banks_[bank];
  const auto found = std::ranges::find_if(copies, [&](const auto& copy) { return copy.get() == source; });
  const auto copy = static_cast<std::size_t>(source == nullptr || found == copies.end() ? 0 : found - copies.begin());
  const auto now_s = static_cast<std::uint32_t>((std::chrono::steady_clock::now() - opened_) / std::chrono::seconds(1));
  std::atomic<std::uint32_t>& trusted_until = trusted_until_[bank][expert * copies.size() + copy];
  if (trust_s_ > 0 && now_s < trusted_until && !copies[copy]->may_have_changed() &&
      (known | claimed_checksum(manifest_.record, record)) == checksums_[bank][expert]) {
    return;
  }

  std::string_view fault = record_fault(manifest_.record, stored, expert, record);
  if (fault.empty()) {
    const std::uint32_t claimed = claimed_checksum(manifest_.record, record);
    if (claimed != expected_checksum(bank, expert, claimed, copy == 0)) fault = foreign_record;
  }
  if (!fault.empty()) {
    trust_s_ = 0;
    refuse_record(copies[copy]->name(), stored, expert, fault);
  }
  trusted_until = now_s + trust_s_;
}

void RecordChecker::check_stored(std::size_t bank, std::size_t expert) const {
  check(bank, expert, read_stored(bank, expert, manifest_.record.used_bytes));
}

std::uint32_t RecordChecker::expected_checksum(std::size_t bank, std::size_t expert, std::uint32_t claimed,
                                               bool from_own) const {
  std::atomic<std::uint64_t>& remembered = checksums_[bank][expert];
  if (remembered != 0) return static_cast<std::uint32_t>(remembered);
  const std::uint32_t checksum = from_own ? claimed : stored_checksum(bank, expert);
  // A bank that was repaired still starts as it did. One that another model's was copied over does not.
  if (own_file(bank).may_have_changed() && (known | stored_checksum(bank, 0)) != checksums_[bank][0]) {
    refuse_record(own_file(bank).name(), manifest_.banks[bank], expert, foreign_record);
  }
  // A damaged header is not remembered, so that its repair is seen.
  if (checksum == claimed) remembered = known | checksum;
  return checksum;
}

std::uint32_t RecordChecker::stored_checksum(std::size_t bank, std::size_t expert) const {
  return claimed_checksum(manifest_.record, read_stored(bank, expert, least_header_bytes));
}

std::vector<std::byte> RecordChecker::read_stored(std::size_t bank, std::size_t expert, std::size_t bytes) const {
  std::vector<std::byte> start(bytes);
  own_file(bank).read(expert * manifest_.banks[bank].stride, start);
  return start;
}

}  // namespace waste::container
