#include "server/responses/response_store.hpp"

#include <utility>

namespace waste::server {

std::uint64_t StoredResponse::memory_bytes() const {
  constexpr std::uint64_t bookkeeping = 320;
  return bookkeeping + input.capacity() + output.capacity() + body.capacity();
}

void ResponseStore::add(StoredResponse response) {
  for (std::string* text : {&response.input, &response.output, &response.body}) text->shrink_to_fit();
  auto kept = std::make_shared<const StoredResponse>(std::move(response));
  if (kept->memory_bytes() > most_bytes_) return;
  const std::lock_guard lock(mutex_);
  while (bytes_ + kept->memory_bytes() > most_bytes_) drop(order_.begin());
  bytes_ += kept->memory_bytes();
  order_.push_back(std::move(kept));
  places_[order_.back()->id] = std::prev(order_.end());
}

std::shared_ptr<const StoredResponse> ResponseStore::find(std::string_view id) {
  const std::lock_guard lock(mutex_);
  const auto found = places_.find(id);
  if (found == places_.end()) return nullptr;
  order_.splice(order_.end(), order_, found->second);
  return order_.back();
}

void ResponseStore::erase(std::string_view id) {
  const std::lock_guard lock(mutex_);
  if (const auto found = places_.find(id); found != places_.end()) drop(found->second);
}

void ResponseStore::drop(Order::iterator place) {
  bytes_ -= (*place)->memory_bytes();
  places_.erase((*place)->id);
  order_.erase(place);
}

}  // namespace waste::server
