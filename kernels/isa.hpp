#pragma once

#include <string_view>
#include <vector>

namespace waste::kernels {

enum class Isa { portable, avx2, avx512, neon };

/// The instruction sets that this build has and this processor runs, slowest first. Never empty.
std::vector<Isa> supported_isas();

/// Whether this is an AArch64 processor with the SDOT and UDOT instructions.
bool has_neon_dot_product();

std::string_view isa_name(Isa isa);

}  // namespace waste::kernels
