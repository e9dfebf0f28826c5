#include "server/http/access.hpp"

#include <algorithm>

#include "server/api_error.hpp"
#include "support/strings.hpp"

namespace waste::server {
namespace {

/// Takes a time that depends on the length of `given` alone.
bool is_key(std::string_view given, std::string_view key) {
  volatile std::size_t difference = given.size() ^ key.size();
  for (std::size_t at = 0; at < given.size(); ++at) {
    difference = difference | static_cast<unsigned char>(given[at] ^ key[at % key.size()]);
  }
  return difference == 0;
}

}  // namespace

void require_key(Exchange& exchange, std::string_view key) {
  if (key.empty() || is_key(exchange.header("x-api-key"), key)) return;
  constexpr std::string_view scheme = "bearer ";
  const std::string_view authorization = exchange.header("Authorization");
  if (ascii_lower(authorization.substr(0, scheme.size())) == scheme &&
      is_key(trim(authorization.substr(scheme.size())), key)) {
    return;
  }
  exchange.set_header("WWW-Authenticate", "Bearer");
  throw ApiError(401, "the API key is missing or wrong", {}, "invalid_api_key");
}

bool allow_origin(Exchange& exchange, const std::vector<std::string>& origins) {
  if (origins.empty()) return false;
  exchange.set_header("Vary", "Origin");
  const std::string_view origin = exchange.header("Origin");
  const auto allowed =
      std::ranges::find_if(origins, [&](const std::string& name) { return name == "*" || name == origin; });
  if (origin.empty() || allowed == origins.end()) return false;
  exchange.set_header("Access-Control-Allow-Origin", *allowed);
  if (exchange.method() != "OPTIONS") return false;
  exchange.set_header("Access-Control-Allow-Methods", "GET, POST");
  exchange.set_header("Access-Control-Allow-Headers", exchange.header("Access-Control-Request-Headers"));
  exchange.set_header("Access-Control-Max-Age", "600");
  return true;
}

}  // namespace waste::server
