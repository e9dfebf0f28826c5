#include "support/json.hpp"

#include <nlohmann/json.hpp>

#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste {

void require_shallow_json(std::string_view text, std::string_view source) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++at;
    } else if (c == '[' || c == '{') {
      if (++depth > max_json_depth) fail(ErrorCode::bad_file, "{} nests deeper than {} levels", source, max_json_depth);
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    }
  }
}

Json parse_json(std::string_view text, std::string_view source) {
  require_shallow_json(text, source);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    constexpr std::size_t longest_quote = 200;
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);  // the library's "[json.exception…]" tag
    cause = cause.substr(0, std::min(cause.find("; last read"), longest_quote));
    fail(ErrorCode::bad_file, "{} is not valid JSON: {}", source, cause);
  }
}

Json read_json_file(const std::filesystem::path& path, std::uint64_t limit_bytes) {
  return parse_json(decode_text(read_file(path, limit_bytes), path.string()), path.string());
}

}  // namespace waste
