#pragma once
// What the engine and convert ask of a family's vision tower.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "container/container.hpp"
#include "kernels/isa.hpp"
#include "kernels/rows.hpp"
#include "pipeline/executor/executor.hpp"
#include "waste/tokenizer.hpp"

namespace waste::model {

/// Turns an image into rows that take the place of embeddings. Holds no weights between calls. Thread-safe.
class Tower {
 public:
  /// One image on its way through the tower, which it must not outlive.
  class Encoding {
   public:
    virtual ~Encoding() = default;

    /// Runs one part of the tower, loading its weights and freeing them again. True after the last, which fills a row
    /// of `out` for each position. Call inside Executor::run(). If it throws, the encoding is useless.
    virtual bool advance(kernels::Isa isa, pipeline::Executor& executor, kernels::Rows out) = 0;
    /// The memory that it holds between calls.
    virtual std::uint64_t bytes() const = 0;
  };

  virtual ~Tower() = default;

  /// The token that stands for an image in a prompt.
  virtual Token placeholder() const = 0;
  /// The positions that the image takes. Reads its header only, and refuses a broken or oversized one by name.
  virtual std::size_t positions(const Image& image) const = 0;

  /// The most memory that encoding takes for this image or, given null, for a typical photograph.
  virtual std::uint64_t working_bytes(const Image* image, kernels::Isa isa, std::size_t workers) const = 0;
  /// Encoding::bytes() for a typical photograph.
  virtual std::uint64_t paused_bytes() const = 0;
  /// Decodes the image.
  virtual std::unique_ptr<Encoding> begin(const Image& image) const = 0;
};

struct TowerKind {
  /// A container has the tower if it has this tensor.
  std::string_view first_tensor;
  /// Throws, naming the cause, if vision.json or the tower's tensors are missing or wrong. `container` must outlive
  /// the result.
  std::unique_ptr<Tower> (*open)(const container::Container& container, std::size_t hidden, std::size_t vocab,
                                 std::size_t max_patches);
  /// The tensors that the tower reads, by the vision.json in `directory`. Throws as open() does.
  std::vector<std::string> (*tensors)(const std::filesystem::path& directory, const container::Manifest& manifest,
                                      std::size_t hidden, std::size_t vocab);
  /// vision.json, from the top level of config.json and from preprocessor_config.json, which is null if absent.
  Json (*vision_json)(const Json& config, const Json& preprocessor);
};

}  // namespace waste::model
