#pragma once
// A model as plain values. A family makes one from a config; nothing here holds a weight or computes.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/any_spec.hpp"
#include "model/parts/norm.hpp"
#include "model/parts/plain_residual.hpp"

namespace waste::model {

class Block;
struct TowerKind;

/// A token mixer or a feed-forward block: Attention, Kda, DeltaNet, GatedMlp, Mixture, Normed.
using Part = AnySpec<Block>;
using ResidualScheme = AnySpec<Residual>;

/// Reads the residual stream through a norm, applies a part, and writes the result back.
struct SublayerSpec {
  std::string norm_name;  ///< empty for a norm without a weight
  Norm norm;
  Part part;
};

struct Embedding {
  std::string name = "model.embed_tokens";
  float scale = 1;
};

struct Head {
  std::string norm_name = "model.norm";
  Norm norm;
  std::string name = "lm_head";
  bool tied = false;  ///< the embedding serves as the head
  float scale = 1;
  float cap = 0;  ///< if not 0, logits become cap · tanh(logit / cap)
};

/// For a family whose tokenizer is a file of ranks, which says nothing of the control tokens that follow them.
struct RankedVocabulary {
  std::vector<std::string> markers;  ///< the first of those, for models of noise
  std::string chat_json;             ///< the plain turns, for engines that need them written down
};

/// Part of a tensor's name that some checkpoints have in place of what the parts declare.
struct Respelling {
  std::string found;
  std::string declared;
};

/// A tensor that some checkpoints have in place of several of one shape, which it holds one after another.
struct Fusion {
  std::string ending;              ///< of its name, after any respelling
  std::vector<std::string> parts;  ///< the endings of theirs
};

/// A tensor of 64-bit integers that follows from the config. convert holds a checkpoint's to these values, and leaves
/// it out.
struct ImpliedTensor {
  std::string name;
  std::vector<std::uint64_t> values;
};

struct ModelSpec {
  std::string architecture;  ///< the manifest's label
  std::size_t hidden = 0;
  std::size_t vocab = 0;
  std::size_t trained_context = 0;  ///< 0 if the config does not say
  std::vector<std::size_t> end_tokens;

  Embedding embedding;
  ResidualScheme residual = PlainResidual{};
  std::string layer_scope = "model.layers";
  std::vector<std::vector<SublayerSpec>> layers;
  Head head;

  /// trunk.bin has all of a layer's norms ahead of its parts, rather than each ahead of its own.
  bool norms_first = false;
  std::optional<RankedVocabulary> ranked_vocabulary;
  const TowerKind* tower = nullptr;     ///< the vision tower that the family may have
  std::vector<Respelling> respellings;  ///< applied in turn
  std::vector<Fusion> fusions;
  std::vector<ImpliedTensor> implied;
  std::vector<std::string> other_media;  ///< the scopes of towers that a checkpoint may hold and that are left out

  /// The usual layer.
  void add_layer(Norm norm, Part mixer, Part feed_forward) {
    layers.push_back(
        {{"input_layernorm", norm, std::move(mixer)}, {"post_attention_layernorm", norm, std::move(feed_forward)}});
  }
};

}  // namespace waste::model
