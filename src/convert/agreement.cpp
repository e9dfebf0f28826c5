#include "convert/agreement.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>
#include <unordered_set>
#include <vector>

#include "convert/workers.hpp"
#include "model/tensor_names.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

std::uint64_t count_in_config(const Json& config, const char* key) {
  const auto found = config.find(key);
  return found != config.end() && found->is_number_unsigned() ? found->get<std::uint64_t>() : 0;
}

/// These have a scope of their own, or are numbered on from the last layer, as many as the config declares.
bool predicts_further_tokens(std::string_view name, const container::Manifest& manifest) {
  if (name.starts_with(manifest.prefix)) name.remove_prefix(manifest.prefix.size());
  if (name.starts_with("mtp.") || name.starts_with("model.mtp.")) return true;
  constexpr std::string_view scope = "model.layers.";
  if (!name.starts_with(scope)) return false;
  std::uint64_t layer = 0;
  std::from_chars(name.data() + scope.size(), name.data() + name.size(), layer);
  const std::uint64_t layers = count_in_config(*manifest.config, "num_hidden_layers");
  return layer >= layers && layer - layers < std::max(count_in_config(*manifest.config, "num_nextn_predict_layers"),
                                                      count_in_config(*manifest.config, "num_mtp_layers"));
}

bool hold_equal_weights(const checkpoint::Checkpoint& checkpoint, const std::string& one, const std::string& other,
                        const std::stop_token& stop) {
  constexpr std::size_t band_weights = std::size_t{4} << 20;
  const std::vector<std::size_t>& shape = checkpoint.find(one)->shape;
  const checkpoint::Tensor* second = checkpoint.find(other);
  if (second == nullptr || second->shape != shape) return false;
  const std::array whole{checkpoint::find_block(checkpoint, one, shape),
                         checkpoint::find_block(checkpoint, other, shape)};
  const std::size_t band_rows = divide_up(band_weights, whole[0].cols);
  checkpoint::FetchedBlocks fetched(checkpoint);
  std::array<std::vector<float>, 2> weights;
  for (std::size_t row = 0; row < whole[0].rows; row += band_rows) {
    throw_if_stopped(stop);
    const std::size_t rows = std::min(band_rows, whole[0].rows - row);
    const std::array bands{whole[0].band(row, rows), whole[1].band(row, rows)};
    fetched.fetch(bands);
    for (std::size_t i = 0; i < bands.size(); ++i) {
      weights[i].resize(bands[i].weights());
      fetched.widen(bands[i], weights[i]);
    }
    if (weights[0] != weights[1]) return false;
  }
  return true;
}

void require_implied_values(const checkpoint::Checkpoint& checkpoint, const checkpoint::Tensor& tensor,
                            const model::ImpliedTensor& implied) {
  std::vector<std::uint64_t> held(implied.values.size());
  if (tensor.dtype == "I64" && tensor.bytes == std::span(held).size_bytes()) {
    checkpoint.source().read(checkpoint.shards()[tensor.shard].file, tensor.offset,
                             std::as_writable_bytes(std::span(held)));
    if (held == implied.values) return;
  }
  fail(ErrorCode::unsupported, "{}: {} does not hold the 64-bit integers that follow from the config",
       checkpoint.file_of(tensor), implied.name);
}

}  // namespace

void require_every_tensor_used(const checkpoint::Checkpoint& checkpoint, const model::ModelSpec& spec,
                               const container::Manifest& manifest, std::span<const Step> steps,
                               const Options& options) {
  std::unordered_set<const checkpoint::Tensor*> used;
  for (const Step& step : steps) {
    for (const checkpoint::Block& block : step.blocks) used.insert({block.values, block.scales});
  }
  for (const model::ImpliedTensor& implied : spec.implied) {
    const checkpoint::Tensor* tensor = checkpoint.find(manifest.prefix + implied.name);
    if (tensor != nullptr) require_implied_values(checkpoint, *tensor, implied);
    used.insert(tensor);
  }
  const std::string head = manifest.prefix + "lm_head.weight";
  std::vector<const checkpoint::Tensors::value_type*> unused;
  std::size_t of_media = 0;
  std::size_t of_drafts = 0;
  for (const auto& entry : checkpoint.tensors()) {
    const auto& [name, tensor] = entry;
    if (used.contains(&tensor) || model::is_derived_tensor(name) || name == head || tensor.elements() == 0) continue;
    if (model::serves_other_media(spec, name)) {
      ++of_media;
    } else if (predicts_further_tokens(name, manifest)) {
      ++of_drafts;
    } else if (!checkpoint::is_quantizer_note(checkpoint, name)) {
      unused.push_back(&entry);
    }
  }
  if (!unused.empty()) {
    fail(ErrorCode::bad_file,
         "{} holds {}{}, which its config does not call for; the config is another model's, or the model has a part "
         "that is not supported",
         checkpoint.file_of(unused[0]->second), checkpoint::printable(unused[0]->first),
         unused.size() == 1 ? "" : fmt::format(" and {} more", unused.size() - 1));
  }

  if (of_media > 0) {
    options.on_note(
        fmt::format("the container will take only text; leaving out {} tensors for images and sound", of_media));
  }
  if (of_drafts > 0) options.on_note(fmt::format("leaving out {} tensors of multi-token prediction", of_drafts));

  const checkpoint::Tensor* tied = checkpoint.find(head);
  const std::string embedding = manifest.prefix + "model.embed_tokens.weight";
  if (tied == nullptr || used.contains(tied) || hold_equal_weights(checkpoint, head, embedding, options.stop)) return;
  fail(ErrorCode::bad_file,
       "{}: {} differs from {}, though the config ties them; set tie_word_embeddings to false if the head is the "
       "model's own",
       checkpoint.file_of(*tied), head, embedding);
}

}  // namespace waste::convert
