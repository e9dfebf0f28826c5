#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/bpe_model.hpp"

namespace waste::text {

/// Byte-pair merging, in time and memory that are linear in a piece of any length. Holds scratch memory, so it is for
/// one thread.
class Merger {
 public:
  explicit Merger(const BpeModel& model) : model_(model) {}

  /// Appends the tokens of one piece. A byte that has no token is dropped, as the tokenizers library drops it.
  void merge(std::string_view piece, std::vector<Token>& tokens);

 private:
  /// Indexed by its first atom in the window.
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

  void find_atoms(std::string_view piece);
  /// Merges these atoms into symbols_.
  void merge_window(std::size_t begin, std::size_t end);
  /// Queues the merge of the symbol at `start` with the next, if there is one.
  void propose(std::uint32_t start);
  void apply(const Candidate& candidate);

  const BpeModel& model_;
  std::string_view piece_;
  std::vector<Token> atoms_;           ///< the piece before any merge
  std::vector<std::uint32_t> widths_;  ///< in atoms, of the piece's tokens so far
  std::size_t window_begin_ = 0;
  std::vector<Symbol> symbols_;
  std::vector<Candidate> heap_;
};

}  // namespace waste::text
