#include "text/merger.hpp"

#include <algorithm>
#include <functional>

#include "support/sizes.hpp"

namespace waste::text {

void Merger::merge(std::string_view piece, std::vector<Token>& tokens) {
  if (const auto whole = model_.merges ? std::nullopt : model_.tokens.find(piece)) return tokens.push_back(*whole);
  // Bounds the scratch memory. Kimi's own cuts keep its pieces shorter, and no real word is as long.
  constexpr std::size_t window = 128 * kib;
  for (std::size_t at = 0; at < piece.size(); at += window) merge_window(piece.substr(at, window), tokens);
}

void Merger::merge_window(std::string_view window, std::vector<Token>& tokens) {
  bytes_.clear();
  symbols_.clear();
  for (const char& byte : window) {
    const auto token = model_.tokens.find({&byte, 1});
    if (!token) continue;
    const auto at = static_cast<std::uint32_t>(bytes_.size());
    symbols_.push_back({*token, at - 1, at + 1});
    bytes_ += byte;
  }
  for (std::uint32_t start = 0; start < symbols_.size(); ++start) propose(start);
  while (!heap_.empty()) {
    std::pop_heap(heap_.begin(), heap_.end(), std::greater{});
    const Candidate best = heap_.back();
    heap_.pop_back();
    apply(best);
  }
  for (std::uint32_t at = 0; at < symbols_.size(); at = symbols_[at].end) tokens.push_back(symbols_[at].token);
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
    const auto result = model_.tokens.find(std::string_view(bytes_).substr(start, right.end - start));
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
