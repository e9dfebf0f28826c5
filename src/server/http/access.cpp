#include "server/http/access.hpp"

#include <fmt/format.h>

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

bool same_name(std::string_view a, std::string_view b) { return ascii_lower(a) == ascii_lower(b); }

/// NAME of NAME, NAME:PORT, [NAME] or [NAME]:PORT.
std::string host_name(std::string_view authority) {
  const std::size_t last = authority.find_last_not_of("0123456789");
  if (last != std::string_view::npos && authority[last] == ':') authority = authority.substr(0, last);
  if (authority.starts_with('[') && authority.ends_with(']')) authority = authority.substr(1, authority.size() - 2);
  return std::string(authority);
}

bool is_listed_host(std::string_view authority, const AccessPolicy& policy) {
  const std::string name = host_name(authority);
  return std::ranges::any_of(policy.hosts, [&](const auto& host) { return same_name(host_name(host), name); });
}

bool is_loopback_host(std::string_view authority) {
  const std::string name = host_name(authority);
  return same_name(name, "localhost") || is_loopback_address(name);
}

/// Another port of loopback is another program's, and so foreign.
bool is_own_origin(std::string_view origin, std::string_view host, const AccessPolicy& policy) {
  if (!origin.starts_with("http://") && !origin.starts_with("https://")) return false;
  const std::string_view authority = origin.substr(origin.find("//") + 2);
  return is_loopback_host(authority) ? same_name(authority, host) : is_listed_host(authority, policy);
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

bool admit_page(Exchange& exchange, const AccessPolicy& policy) {
  const std::string_view host = exchange.header("Host");  // which no browser leaves out
  if (!policy.any_host && !host.empty() && !is_loopback_host(host) && !is_listed_host(host, policy)) {
    throw ApiError(403,
                   fmt::format("the Host {} is not this server's; behind a proxy, name it with --allow-host", host), {},
                   "host_not_allowed");
  }
  if (!policy.origins.empty()) exchange.set_header("Vary", "Origin");
  const std::string_view origin = exchange.header("Origin");
  if (origin.empty()) return false;
  const auto allowed = std::ranges::find_if(
      policy.origins, [&](const std::string& name) { return name == "*" || same_name(name, origin); });
  if (allowed == policy.origins.end()) {
    if (is_own_origin(origin, host, policy)) return false;
    throw ApiError(403, fmt::format("pages of the Origin {} may not call this server unless --cors names it", origin),
                   {}, "origin_not_allowed");
  }
  exchange.set_header("Access-Control-Allow-Origin", *allowed == "*" ? "*" : origin);
  if (exchange.method() != "OPTIONS") return false;
  exchange.set_header("Access-Control-Allow-Methods", "GET, POST, DELETE");
  exchange.set_header("Access-Control-Allow-Headers", exchange.header("Access-Control-Request-Headers"));
  exchange.set_header("Access-Control-Max-Age", "600");
  return true;
}

}  // namespace waste::server
