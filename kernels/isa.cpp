#include "kernels/isa.hpp"

#include <array>
#include <cstddef>

#if defined(WASTE_HAS_NEON) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace waste::kernels {
namespace {

constexpr std::array<std::string_view, 4> isa_names = {"portable", "avx2", "avx512", "neon"};

#ifdef WASTE_HAS_AVX2
// The builtin also checks that the operating system saves the wide registers.
bool runs_avx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c") &&
         __builtin_cpu_supports("bmi2");
}

bool runs_avx512() {
  return runs_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi");
}
#endif

}  // namespace

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::portable};
#ifdef WASTE_HAS_AVX2
  __builtin_cpu_init();
  if (runs_avx2()) isas.push_back(Isa::avx2);
  if (runs_avx512()) isas.push_back(Isa::avx512);
#elif defined(WASTE_SIMDE)
  isas.push_back(Isa::avx512);
#endif
#ifdef WASTE_HAS_NEON
  isas.push_back(Isa::neon);
#endif
  return isas;
}

bool has_neon_dot_product() {
#if defined(__ARM_FEATURE_DOTPROD)
  return true;
#elif defined(WASTE_HAS_NEON) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

std::string_view isa_name(Isa isa) { return isa_names.at(static_cast<std::size_t>(isa)); }

}  // namespace waste::kernels
