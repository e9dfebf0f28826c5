#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "pipeline/experts.hpp"

namespace waste::pipeline {

/// The cache policy: how likely each expert is to be chosen again, remembered whether it is cached or not.
/// Real routing repeats itself over a few tokens and has favourites over hundreds, so there is a score for each.
/// A score fades when it is looked at, so no call's cost depends on the number of experts.
class Usage {
 public:
  static constexpr std::size_t bytes_per_expert = 16;

  explicit Usage(const Shape& shape);

  /// Numbers the experts of all banks from 0.
  std::size_t key(ExpertId id) const { return first_keys_[id.bank] + id.expert; }
  ExpertId id(std::size_t key) const;

  /// A generation step reaches a bank. Prompts do not age it: however long, they leave generation's scores standing.
  void age(std::size_t bank) { ++ages_[bank]; }
  void note_generated(ExpertId id, std::size_t tokens);
  void note_prompt(ExpertId id, std::size_t tokens, std::size_t batch_tokens);
  /// `standing` runs from 1 for the first of a list to 0 for the last.
  void note_preloaded(ExpertId id, float standing);

  /// About 1 for an expert that only the last token chose.
  float score(ExpertId id) const;
  std::uint32_t hits(ExpertId id) const { return entries_[key(id)].hits; }

 private:
  struct Entry {
    float recent = 0;
    float lasting = 0;
    std::uint32_t age = 0;  ///< its bank's, when the scores were set
    std::uint32_t hits = 0;
  };
  static_assert(sizeof(Entry) <= bytes_per_expert);

  Entry faded(ExpertId id) const;
  Entry& count_hits(ExpertId id, std::size_t tokens);

  std::vector<std::size_t> first_keys_;
  std::vector<std::uint32_t> ages_;  ///< by bank
  std::vector<Entry> entries_;
};

}  // namespace waste::pipeline
