#pragma once

#include "cli/flags/flags.hpp"
#include "waste/reply.hpp"

namespace waste::cli {

/// The flags that say how tokens are drawn. What is not given stays as it is in `options`, which must outlive the
/// parse.
void declare_sampling(Flags& flags, GenerateOptions& options);

}  // namespace waste::cli
