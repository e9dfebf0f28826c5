#include "support/json.hpp"

#include <nlohmann/json.hpp>

#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/json_builder.hpp"
#include "support/text_file.hpp"

namespace waste {

Json parse_json(std::string_view text, std::string_view source) {
  return JsonBuilder<Json>::parse(text, source, ErrorCode::bad_file, text.size());
}

Json read_json_file(const std::filesystem::path& path, std::uint64_t limit_bytes) {
  return parse_json(decode_text(read_file(path, limit_bytes), path.string()), path.string());
}

}  // namespace waste
