#pragma once
// Who may call the server.

#include <string>
#include <string_view>
#include <vector>

#include "server/http/http.hpp"

namespace waste::server {

struct AccessPolicy {
  std::string api_key;               ///< empty: none is needed
  std::vector<std::string> origins;  ///< of the web pages that may call; "*" is any
  std::vector<std::string> hosts;    ///< the server's names beside loopback's, such as a proxy's
  bool any_host = false;             ///< for a server beyond loopback, whose names cannot be known
};

/// Throws a 403 for a request that a foreign web page may have made: one with a foreign Origin, or with a foreign
/// Host, which is how a page whose own name was pointed at loopback calls. Otherwise adds the CORS headers that are
/// due, and returns whether it is a preflight request, which a 204 then answers.
bool admit_page(Exchange& exchange, const AccessPolicy& policy);

/// Throws a 401 unless `key` is empty or the request carries it, as a bearer token or in x-api-key.
void require_key(Exchange& exchange, std::string_view key);

}  // namespace waste::server
