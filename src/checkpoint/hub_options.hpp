#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "checkpoint/http.hpp"
#include "checkpoint/source.hpp"

namespace waste::checkpoint {

struct HubOptions {
  std::string endpoint = "https://huggingface.co";
  HttpSettings http;
  std::string token_name = "HF_TOKEN";  ///< where the token came from, for messages
  /// Tries in a row that bring no new byte. The pause doubles after each, and is longer if the server asks.
  std::size_t attempts = 9;
  std::chrono::milliseconds first_pause{500};
  Notes on_note;
};

/// The endpoint, the token and the certificates, found as huggingface_hub and curl find them.
HubOptions hub_options_from_environment();

}  // namespace waste::checkpoint
