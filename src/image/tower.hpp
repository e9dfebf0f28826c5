#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "container/container.hpp"
#include "kernels/isa.hpp"
#include "kernels/rows.hpp"
#include "pipeline/executor/executor.hpp"
#include "pipeline/layer.hpp"
#include "waste/tokenizer.hpp"

namespace waste::vision {

/// Whether the trunk holds a tower. Opens no file.
bool has_tower(const container::Manifest& manifest);

/// K3's vision tower and projector. Holds no weights between calls. Thread-safe; `container` must outlive it.
class Tower {
 public:
  /// Throws, naming the cause, if vision.json or the tower's tensors are missing or wrong.
  Tower(const container::Container& container, std::size_t text_width, std::size_t vocab, std::size_t max_patches);
  ~Tower();

  /// The token that stands for an image in a prompt.
  Token placeholder() const;
  /// The positions that the image takes. Reads its header only, and refuses a broken or oversized one by name.
  std::size_t positions(const Image& image) const;

  /// The most memory that encode() takes for this image or, given null, for a typical photograph.
  std::uint64_t working_bytes(const Image* image, kernels::Isa isa, std::size_t workers) const;
  /// Fills positions(image) rows, loading the weights and freeing them again. Call inside Executor::run().
  void encode(const Image& image, kernels::Isa isa, pipeline::Executor& executor, pipeline::CancelCheck cancelled,
              kernels::Rows out) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waste::vision
