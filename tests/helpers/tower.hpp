#pragma once
// A small vision tower of seeded noise, for any container.

#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "container/container.hpp"
#include "container/publish.hpp"
#include "container/writer.hpp"
#include "tests/helpers/files.hpp"

namespace waste::test {

struct SmallTower {
  static constexpr std::size_t width = 8, heads = 2, head_width = 8, blocks = 2, intermediate = 12;
  static constexpr std::size_t grid_rows = 3, grid_columns = 5;

  std::size_t text_width = 20;
  int placeholder = 7;
  bool as_published = false;  ///< the patch kernel of rank 4, and the position grid of rank 3

  using Tensors = std::map<std::string, std::vector<float>>;

  std::map<std::string, std::vector<std::size_t>> shapes() const {
    using Shape = std::vector<std::size_t>;
    std::map<std::string, Shape> all{
        {"vision_tower.patch_embed.proj", as_published ? Shape{width, 3, 14, 14} : Shape{width, 588}},
        {"vision_tower.patch_embed.pos_emb",
         as_published ? Shape{grid_rows, grid_columns, width} : Shape{grid_rows * grid_columns, width}},
        {"vision_tower.encoder.final_layernorm", {width}},
        {"mm_projector.proj.0", {4 * width, 4 * width}},
        {"mm_projector.proj.2", {text_width, 4 * width}},
        {"mm_projector.post_norm", {text_width}}};
    for (std::size_t i = 0; i < blocks; ++i) {
      const std::string block = "vision_tower.encoder.blocks." + std::to_string(i);
      all[block + ".norm0"] = all[block + ".norm1"] = {width};
      all[block + ".wqkv"] = {3 * heads * head_width, width};
      all[block + ".wo"] = {width, heads * head_width};
      all[block + ".mlp.fc0"] = {intermediate, width};
      all[block + ".mlp.fc1"] = {width, intermediate};
    }
    return all;
  }

  std::string settings() const {
    return R"({"vt_hidden_size": 8, "qkv_hidden_size": 16, "vt_num_attention_heads": 2, "vt_num_hidden_layers": 2,
               "vt_intermediate_size": 12, "init_pos_emb_height": 3, "init_pos_emb_width": 5,
               "media_placeholder_token_id": )" +
           std::to_string(placeholder) + "}";
  }

  /// Returns the weights, by name without ".weight". The published form is Q8G, with its rows padded; the values are
  /// the same in both forms.
  Tensors add_to(const std::filesystem::path& directory) const {
    container::Manifest manifest = container::Container(directory).manifest();
    std::string trunk = read_bytes(directory / container::trunk_file);
    std::mt19937 random(1);
    Tensors tensors;
    for (const auto& [name, shape] : shapes()) {
      const bool quantised = as_published && name.find("patch_embed") != std::string::npos;
      auto tensor = container::describe_tensor(
          name + ".weight", shape, quantised ? kernels::TrunkFormat::q8g : kernels::TrunkFormat::f32, 128, "");
      std::vector<float>& values = tensors[name];
      const float mean = shape.size() == 1 ? 1 : 0;
      while (values.size() < tensor.elements())
        values.push_back(mean + (static_cast<float>(random() % 255) - 127) / 256);
      append(trunk, tensor, values);
      manifest.trunk.push_back(tensor);
    }
    manifest.sort();
    write_bytes(directory / container::trunk_file, trunk);
    write_bytes(directory / "vision.json", settings());
    container::publish(directory, manifest);
    return tensors;
  }

 private:
  static void append(std::string& trunk, container::TrunkTensor& tensor, const std::vector<float>& values) {
    trunk.resize(round_up(trunk.size(), 4096));
    tensor.code_offset = trunk.size();
    if (tensor.row.format == kernels::TrunkFormat::f32) {
      trunk.append(reinterpret_cast<const char*>(values.data()), tensor.code_bytes());
      return;
    }
    trunk.resize(trunk.size() + tensor.code_bytes());
    for (std::size_t i = 0; i < values.size(); ++i) {
      trunk[tensor.code_offset + i / tensor.row.cols * tensor.row.code_bytes() + i % tensor.row.cols] =
          static_cast<char>(std::lround(values[i] * 256));
    }
    tensor.scale_offset = trunk.size();
    for (std::size_t i = 0; i < tensor.scale_bytes(); i += 2) trunk += {'\x00', '\x1c'};  // 1/256 in f16
  }
};

}  // namespace waste::test
