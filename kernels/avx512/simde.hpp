#pragma once
// The AVX-512 intrinsics as emulated by SIMDe, and those that version 0.7.4 lacks.

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
