#pragma once
// The files of a container that are opened only when text or images call for them.

#include <functional>
#include <string_view>

#include "container/container.hpp"

namespace waste::cli {

/// Opens the tokenizer, chat format and vision settings that the container has, and reports each that fails.
void check_sidecars(const container::Container& container, const std::function<void(std::string_view)>& on_problem);

}  // namespace waste::cli
