#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "model/parts/choice.hpp"
#include "model/parts/pooled_keys.hpp"

namespace waste::model {

class Scope;

/// Chooses what attention looks at, with small queries and keys of its own. Its queries rotate as its keys do.
/// A key's score is Σ over heads of weight · ReLU(query · key). Of equal scores, the earlier wins.
struct Indexer {
  enum class Chooses {
    positions,  ///< those of the best keys' groups, and of the unfinished group
    entries,    ///< of another cache that is pooled as the keys are
    /// Of positions. Each head chooses for one key head, and scores a block by its largest product, without ReLU.
    blocks,
  };

  std::string scope = "indexer";
  std::size_t heads = 0;
  std::string query = "wq_b";            ///< the matrix. If `keys` names none, its last rows are the key's
  std::size_t query_rank = 0;            ///< it multiplies attention's low-rank query; if 0, the sublayer's input
  std::string query_norm;                ///< if not empty, names a norm of each head, with the keys' settings
  std::string weights = "weights_proj";  ///< if empty, the heads weigh the same
  PooledKeys keys;

  Chooses chooses = Chooses::positions;
  std::size_t kept = 0;        ///< keys, or blocks beside the own ones
  std::size_t block = 1;       ///< for Chooses::blocks: a block's positions
  std::size_t own_blocks = 0;  ///< likewise: the last so many are always kept; at least 1
  /// It has no tensors, and repeats the last choice that an earlier layer made, which must be of the same kind.
  bool is_shared = false;
};

class BoundIndexer {
 public:
  BoundIndexer(const Indexer& spec, const Scope& attention);

  const Choice& choice() const { return choice_; }
  std::size_t scratch_floats_per_row() const;
  std::size_t tile_floats_per_row() const;
  Reading reading(std::size_t position) const;

  /// Stores the step's keys, and fills each Position::choice.
  void choose(const Step& step, Scratch scratch, ConstRows x, ConstRows low_queries) const;
  /// As Block::settle().
  void settle(State& state) const;

 private:
  Indexer spec_;
  Choice choice_;
  BoundRotary rotary_;
  const Matrix *query_ = nullptr, *weights_ = nullptr;
  BoundNorm query_norm_;
  std::optional<BoundPooledKeys> keys_;
  Buffers<2> buffers_;
};

}  // namespace waste::model
