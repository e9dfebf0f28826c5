#pragma once

#include <string>

namespace waste::cli {

/// The release and what it runs on here, as `version` prints it.
std::string version_line();

}  // namespace waste::cli
