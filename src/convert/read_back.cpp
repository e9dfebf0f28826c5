#include "convert/read_back.hpp"

#include <algorithm>
#include <array>

#include "convert/workers.hpp"
#include "io/file.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::convert {

std::optional<std::span<const std::byte>> ReadBack::read(std::span<const Placement> placements) {
  throw_if_stopped(job_.options.stop);
  std::size_t bytes = 0;
  for (const Placement& piece : placements) bytes += piece.bytes;
  checkpoint::grow(buffer_, bytes);
  const auto pieces = cut_into_pieces(buffer_, placements);
  try {
    const io::File file(job_.destination() / placements[0].file, io::File::Access::direct);
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      if (!pieces[i].empty()) file.read(placements[i].offset, pieces[i]);
    }
  } catch (const io::Error&) {
    return std::nullopt;
  }
  return std::span(buffer_).first(bytes);
}

std::optional<std::span<const std::byte>> ReadBack::read(const Step& step) { return read(place(step, job_.manifest)); }

std::span<const std::byte> ReadBack::require(std::size_t index, const Journal& journal) {
  const std::vector<Placement> placements = place(job_.steps[index], job_.manifest);
  const auto stored = read(placements);
  if (!stored || crc32(*stored) != journal.output_crcs[index]) refuse(placements[0].file);
  return *stored;
}

void ReadBack::require_file(const std::string& name, std::string_view bytes) {
  const auto stored = read(std::array{Placement{name, 0, bytes.size()}});
  if (!stored || !std::ranges::equal(*stored, std::as_bytes(std::span(bytes)))) refuse(name);
}

void ReadBack::refuse(std::string_view file) const {
  fail(ErrorCode::io, "{} does not read back as it was written; check the drive, and run the same command to redo it",
       (job_.destination() / file).string());
}

}  // namespace waste::convert
