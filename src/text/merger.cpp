#include "text/merger.hpp"

#include <algorithm>
#include <functional>

#include "text/unicode.hpp"

namespace waste::text {

// Gemma's piece is the whole text, so a long one is merged in windows, with the same result. That rests on this: a list
// of tokens is what merging gives if each two neighbours, merged alone, give themselves. So each window starts some
// tokens back, and continues the list if it makes the first of those again. If not, it starts further back.
void Merger::merge(std::string_view piece, std::vector<Token>& tokens) {
  if (const auto whole = model_.takes_whole_pieces ? model_.find(piece) : std::nullopt) return tokens.push_back(*whole);
  constexpr std::size_t window_atoms = 1024;
  constexpr std::size_t overlap_tokens = 8;
  find_atoms(piece);
  widths_.clear();
  for (std::size_t begin = 0, end = 0, back = overlap_tokens; end < atoms_.size() || begin < end;) {
    std::uint32_t first_width = 0;
    for (std::size_t count = 0; count < back && !widths_.empty(); ++count) {
      first_width = widths_.back();
      begin -= first_width;
      widths_.pop_back();
      tokens.pop_back();
    }
    // Going on by as much as was taken back keeps the work linear.
    end = std::min(atoms_.size(), end + std::max(window_atoms, end - begin));
    merge_window(begin, end);
    if (!widths_.empty() && symbols_[0].end != first_width) {
      back *= 2;
      continue;
    }
    for (std::uint32_t at = 0; at < symbols_.size(); at = symbols_[at].end) {
      tokens.push_back(symbols_[at].token);
      widths_.push_back(symbols_[at].end - at);
    }
    begin = end;
    back = overlap_tokens;
  }
}

void Merger::find_atoms(std::string_view piece) {
  piece_ = piece;
  atoms_.clear();
  while (!piece.empty()) {
    const std::string_view unit = model_.spelled ? first_character(piece) : piece;
    piece.remove_prefix(unit.size());
    if (const auto token = model_.spelled ? model_.find(unit) : std::nullopt) {
      atoms_.push_back(*token);
      continue;
    }
    for (const char byte : unit) {
      if (const Token token = model_.byte_tokens[static_cast<unsigned char>(byte)]; token >= 0) atoms_.push_back(token);
    }
  }
}

void Merger::merge_window(std::size_t begin, std::size_t end) {
  window_begin_ = begin;
  symbols_.clear();
  for (std::uint32_t at = 0; at < end - begin; ++at) symbols_.push_back({atoms_[begin + at], at - 1, at + 1});
  for (std::uint32_t start = 0; start < symbols_.size(); ++start) propose(start);
  while (!heap_.empty()) {
    std::pop_heap(heap_.begin(), heap_.end(), std::greater{});
    const Candidate best = heap_.back();
    heap_.pop_back();
    apply(best);
  }
}

void Merger::propose(std::uint32_t start) {
  const Symbol& left = symbols_[start];
  if (left.end == symbols_.size()) return;
  const Symbol& right = symbols_[left.end];
  if (model_.merges) {
    const std::uint64_t pair = pair_key(left.token, right.token);
    const auto found = std::ranges::lower_bound(*model_.merges, pair, {}, &Merge::pair);
    if (found == model_.merges->end() || found->pair != pair) return;
    heap_.push_back({found->rank, start, right.end, found->result});
  } else {
    // Here every byte is an atom.
    const auto result = model_.tokens.find(piece_.substr(window_begin_ + start, right.end - start));
    if (!result) return;
    heap_.push_back({static_cast<std::uint32_t>(*result), start, right.end, *result});
  }
  std::push_heap(heap_.begin(), heap_.end(), std::greater{});
}

void Merger::apply(const Candidate& candidate) {
  Symbol& left = symbols_[candidate.start];
  const bool stale = left.token < 0 || left.end == symbols_.size() || symbols_[left.end].end != candidate.end;
  if (stale) return;
  symbols_[left.end].token = -1;
  left.token = candidate.result;
  left.end = candidate.end;
  if (left.end < symbols_.size()) symbols_[left.end].previous = candidate.start;
  if (candidate.start > 0) propose(left.previous);
  propose(candidate.start);
}

}  // namespace waste::text
