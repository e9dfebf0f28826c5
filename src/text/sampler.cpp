#include "text/sampler.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>

#include "support/fail.hpp"
#include "support/sizes.hpp"
#include "text/logits.hpp"

namespace waste::text {
namespace {

/// Masses are integers, so their sums do not depend on the order in which a standard library leaves a partition.
constexpr int mass_bits = 40;
/// A draw finds its block of ids, then its id in that.
constexpr std::size_t block_ids = 512;
std::uint64_t mass(float weight) { return static_cast<std::int64_t>(weight); }

/// A vocabulary goes through one thread for every token, so its passes take four logits at a time.
using Floats = float __attribute__((vector_size(16)));
using Ints = std::int32_t __attribute__((vector_size(16)));
constexpr std::size_t lanes = 4;
/// Logits that a search passes over at once.
constexpr std::size_t run_ids = 64;

Floats load_floats(const float* values) {
  Floats loaded;
  std::memcpy(&loaded, values, sizeof loaded);
  return loaded;
}

/// 2^x for x in [-1, mass_bits], to 2e-7, by arithmetic that rounds alike everywhere; std::exp2 does not.
Floats power_of_two(Floats x) {
  const Ints whole = __builtin_convertvector(x + 1.5F, Ints) - 1;
  const Floats f = (x - __builtin_convertvector(whole, Floats)) * 0.69314718F;
  const Floats series = 1 + f * (1 + f * (0.5F + f * (1.F / 6 + f * (1.F / 24 + f * (1.F / 120 + f * (1.F / 720))))));
  return series * reinterpret_cast<Floats>((whole + 127) << 23);
}

Floats weights_of(Floats logits, float largest, float temperature) {
  const Floats exponents = (logits - largest) * (1.44269504F / temperature) + static_cast<float>(mass_bits);
  const Floats least = Floats{} - 1;  // for NaN too: a mass of 0
  return power_of_two(exponents > least ? exponents : least);
}

/// Calls `take` with each id whose value is above `bar`, which it may raise.
template <class Take>
void for_each_above(std::span<const float> values, const float& bar, Take take) {
  for (std::size_t first = 0; first < values.size(); first += run_ids) {
    const std::size_t end = std::min(values.size(), first + run_ids);
    if (end - first == run_ids) {
      Ints above{};
      for (std::size_t i = 0; i < run_ids; i += lanes) above |= load_floats(&values[first + i]) > bar;
      if ((above[0] | above[1] | above[2] | above[3]) == 0) continue;
    }
    for (std::size_t id = first; id < end; ++id) {
      if (values[id] > bar) take(id);
    }
  }
}

/// Larger for a larger logit, then for a lower id.
std::uint64_t rank_key(float logit, std::size_t id) {
  const auto bits = std::bit_cast<std::uint32_t>(logit + 0.0F);  // the sum turns -0 into +0
  const std::uint32_t ordered = (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
  return std::uint64_t{ordered} << 32 | ~static_cast<std::uint32_t>(id);
}
std::uint32_t id_of_key(std::uint64_t key) { return ~static_cast<std::uint32_t>(key); }

Token greedy(std::span<const float> logits) {
  std::size_t best = 0;
  float largest = -std::numeric_limits<float>::infinity();
  for_each_above(logits, largest, [&](std::size_t id) {
    largest = logits[id];
    best = id;
  });
  return static_cast<Token>(best);
}

std::uint64_t fresh_seed() {
  std::random_device device;
  return std::uint64_t{device()} << 32 | device();
}

}  // namespace

Sampling resolve_sampling(const GenerateOptions& options, const Sampling& published) {
  const Sampling base = options.temperature == 0 ? Sampling() : published;
  const auto either = []<class Number>(Number given, Number otherwise) {
    return given == from_model<Number> ? otherwise : given;
  };
  const Sampling settings{either(options.temperature, base.temperature),
                          either(options.top_k, base.top_k),
                          either(options.top_p, base.top_p),
                          either(options.min_p, base.min_p),
                          either(options.repetition_penalty, base.repetition_penalty),
                          either(options.presence_penalty, base.presence_penalty),
                          either(options.frequency_penalty, base.frequency_penalty)};
  const auto require = [](const char* field, float value, bool is_in_range, const char* range) {
    if (std::isfinite(value) && is_in_range) return;
    throw Error(ErrorCode::invalid_argument, fmt::format("{} is {}; it must be {}", field, value, range), field);
  };
  require("temperature", settings.temperature, settings.temperature >= 0, "0 or more");
  require("top_p", settings.top_p, settings.top_p > 0 && settings.top_p <= 1, "above 0 and at most 1");
  require("min_p", settings.min_p, settings.min_p >= 0 && settings.min_p <= 1, "from 0 to 1");
  require("repetition_penalty", settings.repetition_penalty, settings.repetition_penalty > 0, "above 0");
  require("presence_penalty", settings.presence_penalty, true, "finite");
  require("frequency_penalty", settings.frequency_penalty, true, "finite");
  return settings;
}

Sampler::Sampler(const Sampling& settings, std::optional<std::uint64_t> seed)
    : options_(settings), random_(seed ? *seed : fresh_seed()) {}

Token Sampler::sample(std::span<const float> logits) {
  const Token best = greedy(logits);
  constexpr float coldest = 1e-30F;  // below it, the reciprocal overflows
  was_greedy_ = options_.temperature < coldest || !std::isfinite(logits[best]);
  if (was_greedy_) return best;
  if (options_.top_k != 0 && options_.top_k < logits.size()) {
    weigh_top_k(logits, logits[best]);
    if (options_.top_p < 1) keep_nucleus(mass_of(0, ranks_.size()));
  } else {
    weigh(logits, logits[best]);
    if (options_.top_p < 1) keep_nucleus(rank_heavy_tokens(logits));
  }
  if (options_.min_p > 0) {
    const float least = options_.min_p * weights_[best];
    for (float& weight : weights_) weight = weight < least ? 0 : weight;
  }
  sum_blocks();
  return draw();
}

std::vector<Token> Sampler::sample_more(std::span<const float> logits, std::size_t count) {
  if (was_greedy_) return best_tokens(logits, count);
  std::vector<Token> tokens(count);
  std::ranges::generate(tokens, [&] { return draw(); });
  return tokens;
}

void Sampler::weigh(std::span<const float> logits, float largest) {
  weights_.resize(logits.size());
  const float temperature = options_.temperature;
  float* const out = weights_.data();
  std::size_t id = 0;
  for (; id + lanes <= logits.size(); id += lanes) {
    const Floats weights = weights_of(load_floats(&logits[id]), largest, temperature);
    std::memcpy(out + id, &weights, sizeof weights);
  }
  for (; id < logits.size(); ++id) out[id] = weights_of(Floats{logits[id]}, largest, temperature)[0];
}

/// Ranks those too; all others get a weight of 0. Selects and never sorts.
void Sampler::weigh_top_k(std::span<const float> logits, float largest) {
  const std::size_t count = options_.top_k;
  float bar = -std::numeric_limits<float>::infinity();
  const auto keep_best = [&] {
    std::nth_element(ranks_.data(), &ranks_[count - 1], ranks_.data() + ranks_.size(), std::greater{});
    ranks_.resize(count);
    bar = logits[id_of_key(ranks_.back())];
  };
  ranks_.clear();
  ranks_.reserve(logits.size());
  for_each_above(logits, bar, [&](std::size_t id) {
    ranks_.push_back(rank_key(logits[id], id));
    if (ranks_.size() == 2 * count) keep_best();
  });
  if (ranks_.size() > count) keep_best();
  weights_.assign(logits.size(), 0);
  for (const std::uint64_t key : ranks_) {
    weights_[id_of_key(key)] = weights_of(Floats{logits[id_of_key(key)]}, largest, options_.temperature)[0];
  }
}

/// Ranks the tokens that top-p might keep, and takes the weight from the others. Returns the mass that all had.
std::uint64_t Sampler::rank_heavy_tokens(std::span<const float> logits) {
  sum_blocks();
  const std::uint64_t total = std::reduce(block_masses_.begin(), block_masses_.end());
  // Even if every token were this light, they would make up only half of what is left out.
  const float light = static_cast<float>(total) * (1 - options_.top_p) / 2 / static_cast<float>(logits.size());
  ranks_.clear();
  ranks_.reserve(logits.size());
  for_each_above(weights_, light, [&](std::size_t id) { ranks_.push_back(rank_key(logits[id], id)); });
  for (float& weight : weights_) weight = weight > light ? weight : 0;
  return total;
}

/// Takes the weight from the ranked tokens that top-p excludes.
void Sampler::keep_nucleus(std::uint64_t total_mass) {
  const auto wanted = static_cast<std::uint64_t>(std::ceil(static_cast<double>(total_mass) * options_.top_p));
  for (std::size_t rank = nucleus_size(wanted); rank < ranks_.size(); ++rank) weights_[id_of_key(ranks_[rank])] = 0;
}

/// Moves the shortest prefix that has the mass to the front of ranks_, by bisection.
std::size_t Sampler::nucleus_size(std::uint64_t lacking) {
  std::size_t inside = 0;
  std::size_t end = ranks_.size();
  while (end - inside > 1) {
    const std::size_t middle = inside + (end - inside) / 2;
    std::nth_element(&ranks_[inside], &ranks_[middle], ranks_.data() + end, std::greater{});
    const std::uint64_t upper = mass_of(inside, middle);
    if (upper >= lacking) {
      end = middle;
    } else {
      lacking -= upper;
      inside = middle;
    }
  }
  return end;
}

std::uint64_t Sampler::mass_of(std::size_t first_rank, std::size_t end_rank) const {
  std::uint64_t total = 0;
  for (std::size_t rank = first_rank; rank < end_rank; ++rank) total += mass(weights_[id_of_key(ranks_[rank])]);
  return total;
}

void Sampler::sum_blocks() {
  block_masses_.resize(divide_up(weights_.size(), block_ids));
  for (std::size_t block = 0; block < block_masses_.size(); ++block) {
    const std::size_t end = std::min(weights_.size(), (block + 1) * block_ids);
    std::uint64_t total = 0;
    for (std::size_t id = block * block_ids; id < end; ++id) total += mass(weights_[id]);
    block_masses_[block] = total;
  }
}

Token Sampler::draw() {
  const std::uint64_t total = std::reduce(block_masses_.begin(), block_masses_.end());
  // Scaling, unlike a remainder, leaves the choice alone when rounding moves the logits slightly.
  const double uniform = static_cast<double>(random_() >> 11) * 0x1p-53;
  std::uint64_t point = std::min(static_cast<std::uint64_t>(uniform * static_cast<double>(total)), total - 1);
  std::size_t block = 0;
  for (; point >= block_masses_[block]; ++block) point -= block_masses_[block];
  auto id = static_cast<Token>(block * block_ids);
  for (; point >= mass(weights_[id]); ++id) point -= mass(weights_[id]);
  return id;
}

}  // namespace waste::text
