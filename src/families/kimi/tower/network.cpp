#include "families/kimi/tower/network.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "families/kimi/tower/parts.hpp"
#include "io/file.hpp"
#include "io/memory.hpp"
#include "model/trunk/loading.hpp"

namespace waste::families::k3 {

struct Network::Layout {
  std::size_t chunk_rows = 0;
  model::ComputeShape shape;
  model::Buffers<1> qkv;
  std::size_t image_floats = 0;
  std::size_t scratch_floats = 0;
  std::uint64_t weight_bytes = 0;

  std::size_t activation_bytes() const { return sizeof(float) * (image_floats + scratch_floats); }
};

namespace {

/// Calls visit(part, its weights, its unloaded trunk) in the order of use. Each is destroyed before the next is made.
template <class Visit>
void bind_parts(const container::Manifest& manifest, const Settings& settings, std::string_view source,
                const Visit& visit) {
  const auto bind = [&](const auto& declare) {
    model::Weights weights;
    const auto part = declare(weights);
    const model::TrunkBinding trunk(weights, manifest, "", source);
    visit(part, weights, trunk);
  };
  bind([&](model::Weights& weights) { return PatchEmbedding(weights, settings); });
  for (std::size_t block = 0; block < settings.blocks; ++block) {
    const std::string prefix = fmt::format("vision_tower.encoder.blocks.{}.", block);
    bind([&](model::Weights& weights) { return EncoderBlock(weights, settings, prefix); });
  }
  bind([&](model::Weights& weights) { return Projector(weights, settings); });
}

}  // namespace

std::vector<std::string> tower_tensors(const container::Manifest& manifest, const Settings& settings,
                                       std::string_view source) {
  std::vector<std::string> names;
  bind_parts(manifest, settings, source, [&](const auto&, const model::Weights& weights, const model::TrunkBinding&) {
    for (const model::Matrix& matrix : weights.matrices()) names.push_back(matrix.name);
    for (const model::Vector& vector : weights.vectors()) names.push_back(vector.need.name);
  });
  return names;
}

template <class Visit>
void Network::for_each_part(const Visit& visit) const {
  bind_parts(container_.manifest(), settings_, container_.directory().string(), visit);
}

Network::Network(const container::Container& container, const Settings& settings)
    : container_(container), settings_(settings) {
  for_each_part([](const auto&...) {});
}

Network::Layout Network::lay_out(Grid grid, kernels::Isa isa) const {
  const std::size_t rows = std::min(grid.patches(), Pass::chunk_rows);
  Layout layout{rows, {model::Weights(), isa, rows}, {{3 * settings_.attention_width()}}};
  layout.image_floats = grid.patches() * layout.qkv.floats_per_row();
  std::size_t& packed_bytes = layout.shape.packed_bytes;
  packed_bytes =
      rows * kernels::trunk_kernels(isa).packed_bytes(PatchEmbedding::kernel_format, kernels::Arithmetic::matmul);

  for_each_part([&](const auto& part, const model::Weights& weights, const model::TrunkBinding& trunk) {
    packed_bytes = std::max(packed_bytes, model::ComputeShape(weights, isa, rows).packed_bytes);
    layout.scratch_floats = std::max(layout.scratch_floats, rows * part.scratch_floats_per_row());
    // A vector passes through two buffers, each of up to its own size, as it is loaded.
    const std::uint64_t copies = weights.matrices().empty() ? 3 : 1;
    layout.weight_bytes = std::max(layout.weight_bytes, copies * model::loaded_bytes(trunk));
  });
  return layout;
}

std::size_t Network::carried_bytes(Grid grid) const {
  return grid.patches() * model::Buffers<1>::stride(settings_.width) * sizeof(float);
}

std::uint64_t Network::working_bytes(Grid grid, kernels::Isa isa, std::size_t workers) const {
  const Layout layout = lay_out(grid, isa);
  const std::uint64_t read_buffer_bytes = workers * mib;
  return carried_bytes(grid) + layout.weight_bytes + layout.activation_bytes() + layout.shape.bytes(workers) +
         read_buffer_bytes;
}

void Network::forward(std::size_t index, const Patches& patches, const io::Memory& carried, kernels::Isa isa,
                      pipeline::Executor& executor, kernels::Rows out) const {
  const Layout layout = lay_out(patches.grid, isa);
  model::Compute compute(layout.shape, isa, executor);
  compute.begin(kernels::Arithmetic::matmul, {});
  const io::Memory activations(layout.activation_bytes(), io::Memory::Pages::huge);
  float* floats = activations.as<float>().data();
  const std::size_t rows = patches.grid.patches();
  const auto [x] = model::Scratch(carried.as<float>().data(), rows).take(model::Buffers<1>{{settings_.width}});
  const auto [qkv] = model::Scratch(floats, rows).take(layout.qkv);
  const Pass pass{compute, patches, x, qkv, {floats + layout.image_floats, layout.chunk_rows}, out};

  const io::File file(container_.trunk_path(), io::File::Access::direct);
  std::size_t next = 0;
  for_each_part([&](const auto& part, const model::Weights&, const model::TrunkBinding& trunk) {
    if (next++ != index) return;
    const io::Memory loaded = model::load_trunk(trunk, container_, file, executor);
    part.forward(pass);
  });
}

}  // namespace waste::families::k3
