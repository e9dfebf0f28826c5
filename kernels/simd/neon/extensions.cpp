#include "kernels/simd/neon/extensions.hpp"

#ifdef __linux__
#include <sys/auxv.h>
#endif

namespace waste::kernels::neon {

// Arm's own cores multiply twice as many bytes a cycle with SMMLA as with SDOT. Apple's and Qualcomm's multiply no
// more, and arranging its operands then makes it the slower.
#ifdef __linux__
namespace {

bool is_by_apple_or_qualcomm() {
  if ((getauxval(AT_HWCAP) & HWCAP_CPUID) == 0) return false;
  std::uint64_t identity = 0;
  asm volatile("mrs %0, midr_el1" : "=r"(identity));
  const std::uint64_t implementer = identity >> 24 & 0xFF;
  return implementer == 'a' || implementer == 'Q';
}

}  // namespace

bool has_fast_i8mm() {
  // Reading the identity traps to the kernel.
  static const bool found =
      has_neon_dot_product() && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0 && !is_by_apple_or_qualcomm();
  return found;
}
#else
bool has_fast_i8mm() { return false; }
#endif

}  // namespace waste::kernels::neon
