#pragma once
// Beam search with one vector in each SIMD lane, so that nothing branches on the data. Included as kernels/target.hpp
// describes, after search.hpp.
//
// A candidate is a kept encoding extended by one entry. Its key is the bits of its squared error, which order as
// integers do, with the lowest ones replaced by its number; so choosing the best is a matter of integer minima.

namespace waste::encoder {

template <class Simd, std::size_t widest>
class LaneSearch {
 public:
  explicit LaneSearch(const SearchJob& job)
      : job_(job),
        books_(job.books),
        entry_bits_(std::countr_zero(books_.entries)),
        number_mask_(static_cast<std::int32_t>(std::bit_ceil(job.beam) * books_.entries - 1)) {}

  void run() {
    const std::size_t count = job_.vectors.size() / vec_dim;
    for (std::size_t first = 0; first < count; first += lanes) {
      const std::size_t used = std::min(lanes, count - first);
      if (used < lanes) std::memset(residuals_[0][0], 0, sizeof residuals_[0][0]);
      std::memcpy(residuals_[0][0], &job_.vectors[first * vec_dim], used * vector_bytes);
      for (std::size_t stage = 0; stage < books_.stages; ++stage) advance(stage);
      std::memcpy(&job_.residuals[first * vec_dim], residuals_[books_.stages % 2][0], used * vector_bytes);
      for (std::size_t lane = 0; lane < used; ++lane) trace_back(lane, &job_.indices[(first + lane) * books_.stages]);
    }
  }

 private:
  using Vec = typename Simd::Vec;
  using Keys = decltype(Vec{} < Vec{});
  static constexpr std::size_t lanes = Simd::lanes;
  static constexpr std::size_t vector_bytes = vec_dim * sizeof(float);
  /// Candidates first compete within a bucket, and only the winners are sorted. That seldom loses a good one.
  static constexpr std::size_t buckets = 4 * widest;
  static constexpr std::size_t term_count = SearchBooks::terms_per_entry;
  /// Entries scored side by side, to hide the latency of each one's chain of sums.
  static constexpr std::size_t entry_tile = 4;

  WASTE_INLINE static Keys lesser(Keys a, Keys b) { return a < b ? a : b; }

  WASTE_INLINE static void order(Keys& a, Keys& b) {
    const Keys least = lesser(a, b);
    b = a < b ? b : a;
    a = least;
  }

  /// Sorts a run that first rises and then falls, or the reverse.
  template <std::size_t count>
  WASTE_INLINE static void sort_bitonic(Keys* keys) {
    if constexpr (count > 1) {
      WASTE_UNROLL
      for (std::size_t i = 0; i < count / 2; ++i) order(keys[i], keys[i + count / 2]);
      sort_bitonic<count / 2>(keys);
      sort_bitonic<count / 2>(keys + count / 2);
    }
  }

  template <std::size_t count>
  WASTE_INLINE static void sort(Keys* keys) {
    if constexpr (count > 1) {
      sort<count / 2>(keys);
      sort<count / 2>(keys + count / 2);
      WASTE_UNROLL
      for (std::size_t i = 0; i < count / 2; ++i) order(keys[i], keys[count - 1 - i]);
      sort_bitonic<count / 2>(keys);
      sort_bitonic<count / 2>(keys + count / 2);
    }
  }

  /// Where a round of the transposition takes a lane from, among those of two registers. Picking every other one works
  /// at any width, but AVX2 is several times quicker within halves of registers, and then with whole halves.
  static constexpr std::size_t source_lane(std::size_t step, std::size_t parity, std::size_t lane) {
    if (lanes != 8) return 2 * lane + parity;
    if (step == 4) return lane / 4 * 8 + parity * 4 + lane % 4;
    return lane % 4 / 2 * 8 + lane / 4 * 4 + lane % 2 * 2 + parity;
  }

  template <std::size_t step, std::size_t... lane>
  WASTE_INLINE static void transpose(Vec* v, std::index_sequence<lane...> every_lane) {
    WASTE_UNROLL
    for (std::size_t i = 0; i < vec_dim; ++i) {
      if ((i & step) != 0) continue;
      const Vec even = __builtin_shufflevector(v[i], v[i + step], source_lane(step, 0, lane)...);
      v[i + step] = __builtin_shufflevector(v[i], v[i + step], source_lane(step, 1, lane)...);
      v[i] = even;
    }
    if constexpr (2 * step < vec_dim) transpose<2 * step>(v, every_lane);
  }

  /// Turns `lanes` consecutive vectors into a register for each component, and returns their squared norms.
  /// Components are cut to 13 bits. Their products with f16 entries are then exact, and so the same whether or not
  /// the instruction set fuses them with the sum.
  WASTE_INLINE static Vec load_components(const float* vectors, Vec* components) {
    WASTE_UNROLL
    for (std::size_t i = 0; i < vec_dim; ++i) components[i] = Simd::load(vectors + i * lanes);
    transpose<1>(components, std::make_index_sequence<lanes>());
    Vec squared_norm = Simd::zero();
    WASTE_UNROLL
    for (std::size_t i = 0; i < vec_dim; ++i) {
      components[i] = reinterpret_cast<Vec>(reinterpret_cast<Keys>(components[i]) & ~0x7FF);
      squared_norm += components[i] * components[i];
    }
    return squared_norm;
  }

  /// Offers every extension of some kept encodings to the buckets from `first_bucket` on.
  template <std::size_t together>
  void score(std::size_t stage, std::array<std::size_t, together> kept, std::size_t first_bucket) {
    Vec components[together][vec_dim];
    Vec squared_norms[together];
    Keys numbers[together];
    WASTE_UNROLL
    for (std::size_t k = 0; k < together; ++k) {
      squared_norms[k] = load_components(residuals_[stage % 2][kept[k]], components[k]);
      numbers[k] = Keys{} + static_cast<std::int32_t>(kept[k] << entry_bits_);
    }
    const std::size_t entries = books_.entries;
    const Keys error_mask = Keys{} + ~number_mask_;
    const float* terms = &books_.terms[stage * entries * term_count];
    for (std::size_t entry = 0; entry < entries; entry += entry_tile, terms += entry_tile * term_count) {
      Vec errors[entry_tile][together];
      WASTE_UNROLL
      for (std::size_t i = 0; i < term_count; ++i) {
        WASTE_UNROLL
        for (std::size_t e = 0; e < entry_tile; ++e) {
          const Vec term = Simd::splat(terms[e * term_count + i]);
          WASTE_UNROLL
          for (std::size_t k = 0; k < together; ++k) {
            errors[e][k] = i == 0 ? squared_norms[k] + term : Simd::fma(components[k][i - 1], term, errors[e][k]);
          }
        }
      }
      Keys* bucket = &buckets_[(first_bucket + entry) % buckets];
      WASTE_UNROLL
      for (std::size_t e = 0; e < entry_tile; ++e) {
        WASTE_UNROLL
        for (std::size_t k = 0; k < together; ++k) {
          bucket[e] = lesser(bucket[e], (reinterpret_cast<Keys>(errors[e][k]) & error_mask) | numbers[k]);
          numbers[k] += 1;
        }
      }
    }
  }

  /// The `widest` least of the first `count` buckets, in order.
  void keep_best(std::size_t count, Keys* kept) const {
    for (std::size_t first = 0; first < count; first += widest) {
      Keys keys[widest];
      WASTE_UNROLL
      for (std::size_t i = 0; i < widest; ++i) keys[i] = buckets_[first + i];
      sort<widest>(keys);
      if (first > 0) {
        WASTE_UNROLL
        for (std::size_t i = 0; i < widest; ++i) keys[i] = lesser(keys[i], kept[widest - 1 - i]);
        sort_bitonic<widest>(keys);
      }
      WASTE_UNROLL
      for (std::size_t i = 0; i < widest; ++i) kept[i] = keys[i];
    }
  }

  /// Makes the residuals of the `count` best candidates. Each lane has its own sources, and plain loads beat gathers.
  void subtract_entries(std::size_t stage, std::size_t count) {
    for (std::size_t kept = 0; kept < count; ++kept) {
      const Keys number = keys_[stage][kept] & number_mask_;
      const Keys parent_offsets = (number >> entry_bits_) * static_cast<std::int32_t>(lanes * vec_dim);
      const Keys entry_offsets =
          (number & static_cast<std::int32_t>(books_.entries - 1)) * static_cast<std::int32_t>(vec_dim);
      std::memcpy(parent_offsets_[kept], &parent_offsets, sizeof(Keys));
      std::memcpy(entry_offsets_[kept], &entry_offsets, sizeof(Keys));
    }
    const auto* parents = reinterpret_cast<const float*>(&residuals_[stage % 2]);
    const float* book = &books_.values[stage * books_.entries * vec_dim];
    for (std::size_t kept = 0; kept < count; ++kept) {
      auto* children = reinterpret_cast<Vector*>(residuals_[(stage + 1) % 2][kept]);
      WASTE_UNROLL
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        children[lane] = *reinterpret_cast<const Vector*>(parents + parent_offsets_[kept][lane] + lane * vec_dim) -
                         *reinterpret_cast<const Vector*>(book + entry_offsets_[kept][lane]);
      }
    }
  }

  std::size_t kept_before(std::size_t stage) const {
    return stage == 0 ? 1 : stage == 1 ? std::min(job_.beam, books_.entries) : job_.beam;
  }

  /// Returns how many buckets it filled.
  std::size_t fill_buckets(std::size_t stage) {
    const std::size_t beam = kept_before(stage);
    const std::size_t filled = std::clamp(beam * books_.entries, widest, buckets);
    for (std::size_t i = 0; i < filled; ++i) buckets_[i] = Keys{} + std::numeric_limits<std::int32_t>::max();
    if (beam == 1) score<1>(stage, {0}, 0);
    for (std::size_t good = 0; good < beam / 2; ++good) {
      const std::size_t poor = beam - 1 - good;  // shares its buckets
      score<2>(stage, {good, poor}, good * min_entries);
    }
    return filled;
  }

  void advance(std::size_t stage) {
    const std::size_t filled = fill_buckets(stage);
    const std::size_t count = stage + 1 == books_.stages ? 1 : kept_before(stage + 1);
    if (count == 1) {
      Keys best = buckets_[0];
      for (std::size_t i = 1; i < filled; ++i) best = lesser(best, buckets_[i]);
      keys_[stage][0] = best;
    } else {
      keep_best(filled, keys_[stage]);
    }
    subtract_entries(stage, count);
  }

  void trace_back(std::size_t lane, std::uint8_t* indices) const {
    std::size_t kept = 0;
    for (std::size_t stage = books_.stages; stage-- > 0;) {
      const auto number = static_cast<std::size_t>(keys_[stage][kept][lane] & number_mask_);
      indices[stage] = static_cast<std::uint8_t>(number & (books_.entries - 1));
      kept = number >> entry_bits_;
    }
  }

  const SearchJob& job_;
  const SearchBooks& books_;
  const int entry_bits_;
  const std::int32_t number_mask_;
  alignas(64) float residuals_[2][widest][lanes * vec_dim];  ///< before and after a stage, by turns
  alignas(64) Keys buckets_[buckets];
  alignas(64) Keys keys_[max_stages][widest];
  alignas(64) std::uint32_t parent_offsets_[widest][lanes];
  alignas(64) std::uint32_t entry_offsets_[widest][lanes];
};

template <class Simd>
void search_by_lanes(const SearchJob& job) {
  if (job.beam <= max_beam / 2) return LaneSearch<Simd, max_beam / 2>(job).run();
  LaneSearch<Simd, max_beam>(job).run();
}

}  // namespace waste::encoder
