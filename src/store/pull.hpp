#pragma once
// Bringing a model from the hub into a store.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "store/model_name.hpp"
#include "store/store.hpp"
#include "store/widths.hpp"
#include "waste/model.hpp"

namespace waste::store {

struct PullOptions {
  Widths widths;            ///< if none are chosen, unfinished work keeps its own; refused for a ready-made container
  bool force = false;       ///< replace the stored model once the new one is whole, or work that cannot be resumed
  std::size_t threads = 0;  ///< for converting; 0 is every core
  std::uint64_t piece_bytes = std::uint64_t{16} << 20;  ///< of a ready-made container, for each request

  /// Gives the callback for a phase of the work, which counts bytes on the calling thread.
  std::function<Progress(const std::string& phase)> meter = [](const std::string&) -> Progress {
    return [](std::uint64_t, std::uint64_t) {};
  };
  /// May be called from any thread.
  std::function<void(std::string_view)> on_note = [](std::string_view) {};
  std::stop_token stop;
};

struct Pulled {
  enum class How { already_there, converted, downloaded };

  Entry entry;
  How how = How::already_there;
};

/// Converts the model's checkpoint or, if the repository holds a container, downloads and checks that. The store shows
/// it as ready only when it is whole. Whatever this throws, calling it again goes on from where it was.
Pulled pull(const Store& store, const ModelName& model, const PullOptions& options);

}  // namespace waste::store
