#pragma once
// A model on the Hugging Face hub as a Source.

#include <chrono>
#include <cstddef>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "checkpoint/http.hpp"
#include "checkpoint/source.hpp"

namespace waste::checkpoint {

inline constexpr std::string_view hub_scheme = "hf:";

struct HubOptions {
  std::string endpoint = "https://huggingface.co";
  HttpSettings http;
  /// Tries in a row that bring no new byte. The pause doubles after each, unless the server names one.
  std::size_t attempts = 9;
  std::chrono::milliseconds first_pause{500};
  Notes on_note;
};

/// From HF_ENDPOINT, HF_TOKEN, CURL_CA_BUNDLE, SSL_CERT_FILE, REQUESTS_CA_BUNDLE and SSL_CERT_DIR.
HubOptions hub_options_from_environment();

/// `name` is hf:OWNER/NAME[@REVISION]. A read that is cut off continues from its last byte, and every reply must carry
/// the range asked for, from a file of the size and entity tag first seen.
std::unique_ptr<Source> open_hub(const std::string& name, HubOptions options, std::stop_token stop = {});

}  // namespace waste::checkpoint
