#pragma once

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"
#include "store/model_name.hpp"
#include "store/store.hpp"

namespace waste::cli {

/// Says what the model takes and how fast it will be, asks unless --yes was given, and pulls it. Throws, before any use
/// of the network, if there is neither --yes nor a terminal; and before the weights, if it cannot run or is declined.
store::Entry offer_download(const store::ModelName& model, const Flags& flags, Console& console);

}  // namespace waste::cli
