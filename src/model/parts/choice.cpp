#include "model/parts/choice.hpp"

#include <array>
#include <bit>
#include <numeric>

namespace waste::model {
namespace {

/// Blocks that one worker scores between two looks at the scores.
constexpr std::size_t blocks_per_wave = 8192;
/// Each task transposes its queries, which takes as long as scoring about 100 keys.
constexpr std::size_t least_keys_per_task = 512;
constexpr std::size_t scoring_tasks_per_worker = 4;

/// The best few of the scores that it is offered, in the order offered.
class Shortlist {
 public:
  static std::size_t words(std::size_t kept) { return 2 * capacity(kept); }

  Shortlist() = default;
  Shortlist(std::size_t kept, std::uint32_t* memory) : kept_(kept), ranks_(memory), ids_(memory + capacity(kept)) {}

  void offer(std::span<const float> scores, std::size_t first_id) {
    for (std::size_t i = 0; i < scores.size();) {
      std::size_t size = size_;
      const std::uint64_t least = least_rank_;
      for (const std::size_t end = std::min(scores.size(), i + capacity(kept_) - size); i < end; ++i) {
        const std::uint32_t rank = rank_of(scores[i]);
        ranks_[size] = rank;
        ids_[size] = static_cast<std::uint32_t>(first_id + i);
        size += rank >= least ? 1 : 0;
      }
      size_ = size;
      if (capacity(kept_) - size_ < least_room / 8) prune();
    }
  }

  /// It must have been offered at least as many as it keeps.
  void copy_to(std::uint32_t* ids) {
    prune();
    std::copy_n(ids_, kept_, ids);
  }

 private:
  static constexpr std::size_t least_room = 256;
  static std::size_t capacity(std::size_t kept) { return kept + std::max(kept, least_room); }

  /// An integer in the order of the scores. Adding zero makes −0 equal to +0.
  static std::uint32_t rank_of(float score) {
    const auto bits = std::bit_cast<std::uint32_t>(score + 0.0F);
    return bits ^ (0x80000000U | (0U - (bits >> 31)));
  }

  /// Finds the rank at the cut a byte at a time, which moves nothing and has no bad case.
  void prune() {
    std::uint32_t cut = 0;
    std::size_t wanted = kept_;
    for (int shift = 24; shift >= 0; shift -= 8) {
      const auto known = static_cast<std::uint32_t>(~std::uint64_t{0} << (shift + 8));
      std::array<std::uint32_t, 256> counts{};
      for (std::size_t i = 0; i < size_; ++i) {
        if ((ranks_[i] & known) == cut) ++counts[ranks_[i] >> shift & 255];
      }
      std::uint32_t digit = 255;
      for (; counts[digit] < wanted; --digit) wanted -= counts[digit];
      cut |= digit << shift;
    }
    std::size_t size = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      const std::uint32_t rank = ranks_[i];
      ranks_[size] = rank;
      ids_[size] = ids_[i];
      size += rank > cut ? 1 : 0;
      if (rank == cut && wanted > 0) {
        --wanted;
        ++size;
      }
    }
    size_ = size;
    least_rank_ = std::uint64_t{cut} + 1;
  }

  std::size_t kept_ = 0;
  std::size_t size_ = 0;
  std::uint64_t least_rank_ = 0;  ///< that could still be kept
  std::uint32_t *ranks_ = nullptr, *ids_ = nullptr;
};

/// A worker's tile has the scores of a wave, then the shortlists.
Buffers<2> choosing_buffers(const Choice& choice) {
  return {{divide_up(choice.lists * blocks_per_wave, Compute::tile_rows),
           divide_up(choice.lists * Shortlist::words(choice.kept), Compute::tile_rows)}};
}

/// `score` fills up to `room` for the blocks from its first argument on.
void choose_for(const Choice& choice, const Position& position, Rows room, float* memory,
                pipeline::FunctionRef<void(std::size_t first, Rows scores)> score) {
  std::array<Shortlist, Choice::most_lists> best;
  for (std::size_t list = 0; list < choice.lists; ++list) {
    best[list] = {choice.kept, reinterpret_cast<std::uint32_t*>(memory) + list * Shortlist::words(choice.kept)};
  }
  const std::size_t competing = choice.competing(position.index);
  for (std::size_t first = 0; first < competing; first += room.width) {
    const Rows scores = room.columns(0, std::min(room.width, competing - first));
    score(first, scores);
    for (std::size_t list = 0; list < choice.lists; ++list) best[list].offer(scores[list], first);
  }
  for (std::size_t list = 0; list < choice.lists; ++list) {
    std::uint32_t* ids = choice.list(position, list);
    best[list].copy_to(ids);
    std::iota(ids + choice.kept, ids + choice.list_words(), static_cast<std::uint32_t>(competing));
  }
}

}  // namespace

std::size_t Choice::tile_floats_per_row() const { return choosing_buffers(*this).floats_per_row(); }

void Choice::choose(Compute& compute, std::span<const Position> positions, Score score) const {
  const std::size_t tasks_wanted = compute.workers() * scoring_tasks_per_worker;
  if (compute.workers() == 1 || positions.size() >= tasks_wanted) {
    return compute.parallel_for(positions.size(), [&](std::size_t row, std::size_t worker) {
      if (keeps_all(positions[row].index)) return;
      const std::array<Rows, 2> tile = compute.tile_scratch(worker).take(choosing_buffers(*this));
      choose_for(*this, positions[row], {tile[0].data, lists, blocks_per_wave, blocks_per_wave}, tile[1].data,
                 [&](std::size_t first, Rows scores) { score(row, first, scores, worker); });
    });
  }

  // Too few rows to go round: the workers share each row's blocks.
  const std::span<float> shared = compute.shared_scratch();
  const Rows room{shared.data(), lists, shared.size() / lists, shared.size() / lists};
  float* const memory = compute.tile_scratch(0).take(choosing_buffers(*this))[1].data;
  const std::size_t least_blocks = divide_up(least_keys_per_task, own_blocks != 0 ? block : 1);
  for (std::size_t row = 0; row < positions.size(); ++row) {
    if (keeps_all(positions[row].index)) continue;
    choose_for(*this, positions[row], room, memory, [&](std::size_t first, Rows scores) {
      const std::size_t tasks = std::clamp<std::size_t>(scores.width / least_blocks, 1, tasks_wanted);
      compute.parallel_for(tasks, [&](std::size_t task, std::size_t worker) {
        const std::size_t from = task * scores.width / tasks;
        score(row, first + from, scores.columns(from, (task + 1) * scores.width / tasks - from), worker);
      });
    });
  }
}

}  // namespace waste::model
