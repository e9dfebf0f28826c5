#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "cli/flags/flags.hpp"
#include "kernels/experts/expert_format.hpp"
#include "store/widths.hpp"

namespace waste::cli {

/// --format, --bits and --trunk-bits, for the commands that write a container.
class FormatFlags {
 public:
  /// The texts tell the help what the command does without --bits and without --trunk-bits.
  void declare(Flags& flags, const std::string& default_bits, const std::string& default_trunk_bits) {
    flags.add_choice("--format", "How experts are stored; source keeps them as published (default nibble)", encoding_,
                     {{"nibble", Encoding::nibble},
                      {"vq3r", Encoding::vq},
                      {"source", Encoding::source},
                      {"mxfp4", Encoding::mxfp4}});
    flags.add("--bits", "N", "Bits per expert weight, 2 to 8 (default " + default_bits + ")",
              [this](const std::string& text) { bits_ = parse_count(text, 2, 8); });
    flags.add_choice("--trunk-bits",
                     "Bits per weight of the other matrices; 16 loses nothing (default " + default_trunk_bits + ")",
                     trunk_bits_, {{"3", 3}, {"4", 4}, {"8", 8}, {"16", 16}});
  }

  /// Nothing for source, or for nibble at the command's default width.
  std::optional<kernels::ExpertFormat> expert_format() const {
    if (as_published() && bits_) throw UsageError("--format source keeps the experts' own width; leave out --bits");
    if (as_published()) return std::nullopt;
    if (encoding_ == Encoding::vq) return kernels::ExpertFormat::vq(bits_.value_or(3));
    if (encoding_ == Encoding::nibble)
      return bits_ ? std::optional(kernels::ExpertFormat::nibble(*bits_)) : std::nullopt;
    if (bits_.value_or(4) != 4) throw UsageError("--format mxfp4 always has 4 bits; leave out --bits");
    return kernels::ExpertFormat::mxfp4();
  }

  bool as_published() const { return encoding_ == Encoding::source; }
  std::optional<std::size_t> trunk_bits() const { return trunk_bits_; }
  store::Widths widths() const { return {expert_format(), trunk_bits_, as_published()}; }

 private:
  enum class Encoding { nibble, vq, source, mxfp4 };

  Encoding encoding_ = Encoding::nibble;
  std::optional<std::size_t> bits_;
  std::optional<std::size_t> trunk_bits_;
};

}  // namespace waste::cli
