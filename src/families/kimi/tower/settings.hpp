#pragma once

#include <cstddef>
#include <filesystem>

#include "families/kimi/tower/patches.hpp"
#include "support/json.hpp"
#include "waste/tokenizer.hpp"

namespace waste::families::k3 {

/// A container's vision.json.
struct Settings {
  std::size_t width = 0;
  std::size_t heads = 0;
  std::size_t head_width = 0;
  std::size_t blocks = 0;
  std::size_t intermediate = 0;
  std::size_t text_width = 0;
  Grid position_grid;
  float tower_epsilon = 0;
  float projector_epsilon = 0;
  Normalisation normalisation;
  Token placeholder = 0;

  std::size_t attention_width() const { return heads * head_width; }
};

/// Throws, naming the file and the key, if it is missing, out of range, or for another text model.
Settings read_settings(const std::filesystem::path& directory, std::size_t text_width, std::size_t vocab);

/// See model::TowerKind::vision_json.
Json make_vision_json(const Json& config, const Json& preprocessor);

}  // namespace waste::families::k3
