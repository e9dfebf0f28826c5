#include "store/widths.hpp"

#include <fmt/format.h>

#include "container/manifest.hpp"
#include "convert/container_files.hpp"
#include "convert/journal.hpp"
#include "support/files.hpp"
#include "waste/error.hpp"

namespace waste::store {

std::string Widths::label() const {
  if (!are_chosen()) return "the default widths";
  const std::string experts = format         ? container::format_label(*format)
                              : as_published ? "the published"
                                             : "the default";
  return fmt::format("{} experts and the {} trunk", experts,
                     trunk_bits ? fmt::format("{}-bit", *trunk_bits) : "default");
}

Widths widths_of_unfinished(const std::filesystem::path& container) try {
  const std::filesystem::path file = container / convert::work_folder / "journal.json";
  const convert::Journal journal = convert::parse_journal(read_file(file, 64 * mib), file.string());
  if (journal.steps_done == 0) return {};
  // The journal has them in words, as "nibble-5 experts and a 8-bit trunk".
  Widths widths{.as_published = true};
  for (std::size_t bits = 2; bits <= 16; ++bits) {
    if (journal.settings.find(fmt::format(" {}-bit trunk", bits)) != std::string::npos) widths.trunk_bits = bits;
    for (const kernels::ExpertFormat& format : {kernels::ExpertFormat::nibble(bits), kernels::ExpertFormat::vq(bits)}) {
      if (!journal.settings.starts_with(container::format_label(format) + ' ')) continue;
      widths.format = format;
      widths.as_published = false;
    }
  }
  if (widths.format == kernels::ExpertFormat::nibble(journal.default_widths.experts)) widths.format.reset();
  if (widths.trunk_bits == journal.default_widths.trunk) widths.trunk_bits.reset();
  return widths;
} catch (const Error&) {
  return {};  // Converting will say what is wrong with the journal.
}

}  // namespace waste::store
