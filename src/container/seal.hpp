#pragma once
// The manifest's `seal` and `source`: its own checksum, those of the small files, and where the weights came from.

#include <string_view>

#include "container/manifest.hpp"

namespace waste::container {

/// Throws, naming `source`, if the manifest has a seal and has changed since it got it.
void check_seal(const Json& manifest, std::string_view source);

/// Fills `sealed_files` and `source` from a manifest that has a seal.
void read_seal(const Json& json, std::string_view source, Manifest& manifest);

/// Adds both members to a manifest that is otherwise complete.
void write_seal(const Manifest& manifest, Json& json);

/// Sets the checksum in the manifest's seal to that of the rest.
void stamp_seal(Json& manifest);

}  // namespace waste::container
