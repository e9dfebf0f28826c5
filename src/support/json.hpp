#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace waste {

/// Headers name the type through this file; only sources include <nlohmann/json.hpp>.
using Json = nlohmann::json;

/// Deeper values would overflow the stack when copied.
inline constexpr std::size_t max_json_depth = 64;

/// Throws, naming `source` and the line, if `text` is not JSON or nests too deeply.
Json parse_json(std::string_view text, std::string_view source);

/// A JSON file in any form that decode_text() accepts.
Json read_json_file(const std::filesystem::path& path, std::uint64_t limit_bytes);

}  // namespace waste
