#include "families/kimi/tower/tower.hpp"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>

#include "families/kimi/tower/network.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/tower.hpp"

namespace waste::families::k3 {
namespace {

using test::SmallTower;

struct TowerContainer {
  test::TempDir directory;
  SmallTower::Tensors tensors;

  explicit TowerContainer(const SmallTower& tower = {}) {
    test::write_bytes(directory / container::trunk_file, std::string(4096, '\0'));
    const container::ContainerSpec spec{.architecture = "tower",
                                        .config = std::make_shared<const Json>(Json{{"hidden_size", tower.text_width}}),
                                        .trunk = {{"model.norm.weight", {tower.text_width}}}};
    container::publish(directory.path(), container::lay_out(spec, "test"));
    tensors = tower.add_to(directory.path());
  }
};

Patches noise_patches(Grid grid) {
  Patches patches{grid, std::vector<float>(grid.patches() * patch_values)};
  std::mt19937 random(2);
  for (float& value : patches.values) value = static_cast<float>(random() % 256) / 512 - 0.25F;
  return patches;
}

std::vector<float> run_network(const std::filesystem::path& model, std::size_t text_width, const Patches& patches,
                               kernels::Isa isa, std::size_t threads = 2) {
  const container::Container container(model);
  const Network network(container, read_settings(model, text_width, 272));
  std::vector<float> rows(patches.grid.tiles() * text_width);
  const auto executor = pipeline::make_tbb_executor(threads);
  executor->run([&] {
    const io::Memory carried(network.carried_bytes(patches.grid));
    for (std::size_t part = 0; part < network.parts(); ++part) {
      network.forward(part, patches, carried, isa, *executor,
                      {rows.data(), patches.grid.tiles(), text_width, text_width});
    }
  });
  return rows;
}

void check_rows(const std::vector<float>& got, const std::vector<float>& expected, std::size_t width,
                kernels::Isa isa) {
  REQUIRE(got.size() == expected.size());
  for (std::size_t row = 0; row < got.size() / width; ++row) {
    double error = 0;
    double norm = 0;
    for (std::size_t i = row * width; i < (row + 1) * width; ++i) {
      error += std::pow(got[i] - expected[i], 2);
      norm += std::pow(expected[i], 2);
    }
    CAPTURE(kernels::isa_name(isa), row);
    REQUIRE(std::sqrt(error / norm) <= (isa == kernels::Isa::portable ? 1e-4 : 5e-3));
  }
}

/// SmallTower by its definition, in doubles.
class PlainTower {
 public:
  PlainTower(const SmallTower::Tensors& tensors, const Patches& patches) : tensors_(tensors), grid_(patches.grid) {
    for (std::size_t p = 0; p < grid_.patches(); ++p) {
      const float* patch = &patches.values[p * patch_values];
      x_.push_back(times("vision_tower.patch_embed.proj", {patch, patch + patch_values}));
      add(x_[p], position(p));
    }
    for (std::size_t i = 0; i < SmallTower::blocks; ++i) block("vision_tower.encoder.blocks." + std::to_string(i));
  }

  std::vector<float> rows() const {
    std::vector<float> all;
    for (std::size_t p = 0; p < x_.size(); p += 2) {
      if (p / grid_.columns % 2 == 1) continue;
      Values tile;
      for (const std::size_t corner : {p, p + 1, p + grid_.columns, p + grid_.columns + 1}) {
        for (const double v : norm("vision_tower.encoder.final_layernorm", x_[corner])) tile.push_back(v);
      }
      Values hidden = times("mm_projector.proj.0", tile);
      for (double& v : hidden) v *= (1 + std::erf(v / std::sqrt(2))) / 2;
      for (const double v : norm("mm_projector.post_norm", times("mm_projector.proj.2", hidden), 1e-5))
        all.push_back(static_cast<float>(v));
    }
    return all;
  }

 private:
  using Values = std::vector<double>;
  static constexpr std::size_t head = SmallTower::head_width, third = SmallTower::heads * head;

  static void add(Values& x, const Values& y) { std::ranges::transform(x, y, x.begin(), std::plus()); }

  Values times(const std::string& name, const Values& x) const {
    const std::vector<float>& w = tensors_.at(name);
    Values y(w.size() / x.size());
    for (std::size_t r = 0; r < y.size(); ++r)
      y[r] = std::inner_product(x.data(), x.data() + x.size(), &w[r * x.size()], 0.0);
    return y;
  }

  Values norm(const std::string& name, Values x, double epsilon = 0x1p-23) const {
    const double rms = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / x.size() + epsilon);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] *= tensors_.at(name)[i] / rms;
    return x;
  }

  Values position(std::size_t p) const {
    const auto tent = [](double i, double n, double point, double points) {
      return std::max(0.0, 1 - std::abs(std::clamp((i + 0.5) * points / n - 0.5, 0.0, points - 1) - point));
    };
    const std::vector<float>& learnt = tensors_.at("vision_tower.patch_embed.pos_emb");
    const std::size_t row = p / grid_.columns;
    Values sum(SmallTower::width);
    for (std::size_t i = 0; i < learnt.size(); ++i) {
      const std::size_t cell = i / sum.size(), cell_row = cell / SmallTower::grid_columns;
      sum[i % sum.size()] +=
          learnt[i] * tent(row, grid_.rows, cell_row, SmallTower::grid_rows) *
          tent(p % grid_.columns, grid_.columns, cell % SmallTower::grid_columns, SmallTower::grid_columns);
    }
    return sum;
  }

  Values rotated(Values qkv, std::size_t p) const {
    for (std::size_t at = 0; at < 2 * third; at += 2) {
      const std::size_t j = at % head / 2, step = j / 2, place = j % 2 == 0 ? p % grid_.columns : p / grid_.columns;
      const double angle = place * std::pow(10000, -4.0 * step / head), a = qkv[at], b = qkv[at + 1];
      qkv[at] = a * std::cos(angle) - b * std::sin(angle);
      qkv[at + 1] = a * std::sin(angle) + b * std::cos(angle);
    }
    return qkv;
  }

  static Values attention(const double* query, const std::vector<Values>& qkv) {
    Values out(third);
    for (std::size_t h = 0; h < third; h += head) {
      double total = 0;
      double* sum = &out[h];
      for (const Values& other : qkv) {
        const double* key = &other[third + h];
        const double weight = std::exp(std::inner_product(key, key + head, query + h, 0.0) / std::sqrt(head));
        total += weight;
        for (std::size_t i = 0; i < head; ++i) sum[i] += weight * key[third + i];
      }
      for (std::size_t i = 0; i < head; ++i) sum[i] /= total;
    }
    return out;
  }

  void block(const std::string& name) {
    std::vector<Values> qkv(x_.size());
    for (std::size_t p = 0; p < x_.size(); ++p)
      qkv[p] = rotated(times(name + ".wqkv", norm(name + ".norm0", x_[p])), p);
    for (std::size_t p = 0; p < x_.size(); ++p) {
      add(x_[p], times(name + ".wo", attention(qkv[p].data(), qkv)));
      Values hidden = times(name + ".mlp.fc0", norm(name + ".norm1", x_[p]));
      for (double& v : hidden) v *= (1 + std::tanh(std::sqrt(2 / M_PI) * (v + 0.044715 * v * v * v))) / 2;
      add(x_[p], times(name + ".mlp.fc1", hidden));
    }
  }

  const SmallTower::Tensors& tensors_;
  Grid grid_;
  std::vector<Values> x_;
};

TEST_CASE("the tower follows its definition, for one tile and for more patches than a chunk") {
  const TowerContainer model;
  const Patches patches = noise_patches(GENERATE(Grid{2, 2}, Grid{18, 30}));
  const std::vector<float> expected = PlainTower(model.tensors, patches).rows();
  for (const kernels::Isa isa : kernels::supported_isas()) {
    check_rows(run_network(model.directory.path(), 20, patches, isa), expected, 20, isa);
  }
}

TEST_CASE("neither the stored form of the patch embedding nor the thread count changes a bit") {
  const Patches patches = noise_patches({10, 8});
  const kernels::Isa isa = kernels::supported_isas().back();
  CHECK(run_network(TowerContainer({.as_published = true}).directory.path(), 20, patches, isa, 1) ==
        run_network(TowerContainer().directory.path(), 20, patches, isa, 2));
}

TEST_CASE("an image fills the positions that it announced, with the last part") {
  const TowerContainer model;
  const container::Container container(model.directory.path());
  CHECK(container.manifest().find_tensor(tower_kind.first_tensor) != nullptr);
  const auto tower = tower_kind.open(container, 20, 272, 1024);
  CHECK(tower->placeholder() == 7);

  const Image image{"photo.jpg", test::read_bytes(test::data_dir() / "images" / "exif-6.jpg")};
  std::vector<float> values(20 * tower->positions(image), NAN);
  REQUIRE_FALSE(values.empty());
  const kernels::Rows rows{values.data(), tower->positions(image), 20, 20};
  const auto executor = pipeline::make_tbb_executor(1);
  const auto encoding = tower->begin(image);
  CHECK(encoding->bytes() <= tower->paused_bytes());
  executor->run([&] {
    while (!encoding->advance(kernels::Isa::portable, *executor, rows)) CHECK(std::isnan(values.front()));
  });
  CHECK(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }));
  CHECK(tower->working_bytes(&image, kernels::Isa::portable, 1) <
        tower->working_bytes(nullptr, kernels::Isa::portable, 1));
}

TEST_CASE("a wrong vision.json is refused, naming the cause") {
  const TowerContainer model;
  const container::Container container(model.directory.path());
  const auto open_with = [&](const char* key, const Json& value) {
    Json settings = Json::parse(SmallTower().settings());
    settings[key] = value;
    test::write_bytes(model.directory / "vision.json", settings.dump());
    const auto tower = tower_kind.open(container, 20, 272, 1024);
  };
  CHECK_THROWS_WITH(open_with("media_placeholder_token_id", nullptr), mentions("media_placeholder_token_id"));
  CHECK_THROWS_WITH(open_with("media_placeholder_token_id", 272), mentions("media_placeholder_token_id"));
  CHECK_THROWS_WITH(open_with("patch_size", 16), mentions("patch_size"));
  CHECK_THROWS_WITH(open_with("text_hidden_size", 21), mentions("text_hidden_size"));
  CHECK_THROWS_WITH(open_with("qkv_hidden_size", 18), mentions("qkv_hidden_size"));
  CHECK_THROWS_WITH(open_with("image_std", {1, 0, 1}), mentions("image_std"));
  CHECK_THROWS_WITH(open_with("image_mean", "grey"), mentions("image_mean"));
  CHECK_THROWS_WITH(open_with("vt_num_hidden_layers", 3), mentions("blocks.2"));
  CHECK_THROWS_WITH(open_with("init_pos_emb_width", 6), mentions("pos_emb"));
  std::filesystem::remove(model.directory / "vision.json");
  CHECK_THROWS_WITH(tower_kind.open(container, 20, 272, 1024), mentions("vision.json"));
}

TEST_CASE("K3's image rows are within the bounds on every instruction set", "[conformance]") {
  const std::filesystem::path folder = test::conformance_dir() / "forward" / "k3";
  const auto read_floats = [&](const char* name) {
    const std::string bytes = test::read_bytes(folder / name);
    std::vector<float> values(bytes.size() / sizeof(float));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  };
  const Patches patches{{4, 6}, read_floats("patches-4x6.f32")};
  for (const kernels::Isa isa : kernels::supported_isas()) {
    check_rows(run_network(folder / "model.waste", 192, patches, isa), read_floats("image-rows.f32"), 192, isa);
  }
}

}  // namespace
}  // namespace waste::families::k3
