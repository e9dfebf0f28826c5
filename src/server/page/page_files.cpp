#include <algorithm>
#include <array>
#include <string_view>

#include "server/page/page.hpp"

namespace waste::server {
namespace {

struct PageFile {
  std::string_view name;
  std::string_view bytes;
};

constexpr std::array page_files{
#include <page_files.inc>
};

/// Whatever got into the page could neither run nor load anything, and no other site can put it in a frame.
constexpr std::string_view content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

std::string_view media_type(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

void send_page_file(Call& call) {
  const std::string_view name = call.path() == "/" ? "index.html" : call.path().substr(call.path().find('/', 1) + 1);
  const auto file = std::ranges::find(page_files, name, &PageFile::name);
  if (file == page_files.end()) throw ApiError(404, "the page has no such file");
  call.set_header("Content-Security-Policy", content_policy);
  call.set_header("X-Content-Type-Options", "nosniff");
  call.set_header("X-DNS-Prefetch-Control", "off");  // the name in a link could carry the conversation away
  call.set_header("Referrer-Policy", "same-origin");
  call.set_header("Cache-Control", "no-cache");
  call.reply(200, media_type(name), file->bytes);
}

}  // namespace

void add_page_files(Service& service) {
  for (const char* path : {"/", "/page/*"}) {
    service.add_route(
        {.method = "GET", .path = path, .answer = send_page_file, .needs_key = false, .is_logged = false});
  }
}

}  // namespace waste::server
