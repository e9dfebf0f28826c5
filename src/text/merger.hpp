#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/bpe_model.hpp"

namespace waste::text {

/// Byte-pair merging in O(n log n). Holds scratch memory, so it is for one thread.
class Merger {
 public:
  explicit Merger(const BpeModel& model) : model_(model) {}

  /// Appends the tokens of one piece. A byte that has no token is dropped, as the tokenizers library drops it.
  void merge(std::string_view piece, std::vector<Token>& tokens);

 private:
  /// Indexed by its first byte.
  struct Symbol {
    Token token;  ///< negative once absorbed by the symbol before
    std::uint32_t previous;
    std::uint32_t end;
  };
  struct Candidate {
    std::uint32_t rank;
    std::uint32_t start;
    std::uint32_t end;
    Token result;
    auto operator<=>(const Candidate&) const = default;
  };

  void merge_window(std::string_view window, std::vector<Token>& tokens);
  /// Queues the merge of the symbol at `start` with the next, if there is one.
  void propose(std::uint32_t start);
  void apply(const Candidate& candidate);

  const BpeModel& model_;
  std::string bytes_;
  std::vector<Symbol> symbols_;
  std::vector<Candidate> heap_;
};

}  // namespace waste::text
