#pragma once

#include <cstddef>

#include "cli/flags/flags.hpp"
#include "kernels/experts/expert_format.hpp"
#include "model/container_spec.hpp"

namespace waste::cli {

/// --format, --bits and --trunk-bits, for the commands that write a container.
class FormatFlags {
 public:
  void declare(Flags& flags, std::size_t& trunk_bits) {
    flags_ = &flags;
    flags.add_choice("--format", "How experts are stored (default nibble)", encoding_,
                     {{"nibble", Encoding::nibble}, {"vq3r", Encoding::vq}, {"mxfp4", Encoding::mxfp4}});
    flags.add_count("--bits", "Bits per expert weight, 2 to 8", bits_, 2, 8);
    flags.add_choice("--trunk-bits", "Bits per weight of the other matrices (default 4)", trunk_bits,
                     {{"3", 3}, {"4", 4}, {"8", 8}});
  }

  kernels::ExpertFormat expert_format() const {
    if (encoding_ == Encoding::nibble) return kernels::ExpertFormat::nibble(bits_);
    if (encoding_ == Encoding::vq) return kernels::ExpertFormat::vq(bits_);
    if (flags_->given("--bits") && bits_ != 4) throw UsageError("--format mxfp4 always has 4 bits; leave out --bits");
    return kernels::ExpertFormat::mxfp4();
  }

 private:
  using Encoding = kernels::ExpertEncoding;

  const Flags* flags_ = nullptr;
  Encoding encoding_ = Encoding::nibble;
  std::size_t bits_ = model::default_expert_bits;
};

}  // namespace waste::cli
