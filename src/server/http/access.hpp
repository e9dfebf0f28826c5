#pragma once
// Who may call the server.

#include <string>
#include <string_view>
#include <vector>

#include "server/http/http.hpp"

namespace waste::server {

/// Throws a 401 unless `key` is empty or the request carries it, as a bearer token or in x-api-key.
void require_key(Exchange& exchange, std::string_view key);

/// Adds the CORS headers if the request's origin is one of `origins`, or they include "*". True if it was also a
/// preflight request, which a 204 then answers.
bool allow_origin(Exchange& exchange, const std::vector<std::string>& origins);

}  // namespace waste::server
