#pragma once
// The page at the server's address.

#include "server/service.hpp"

namespace waste::server {

/// The root, and the files under /page. They are the same on every server, and a browser cannot ask for them with a
/// key, so they need none.
void add_page_files(Service& service);

/// /status: the models, and the totals from which the page draws the pipeline.
void add_status_route(Service& service);

}  // namespace waste::server
