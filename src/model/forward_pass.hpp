#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/network.hpp"
#include "model/route_guesser.hpp"

namespace waste::model {

/// Runs steps through a loaded model. Generation is a step of one row per sequence, and prefill one of many rows;
/// there is no other path. One caller at a time, inside Executor::run(). Allocates nothing after construction.
class ForwardPass {
 public:
  struct Request {
    std::span<const Position> positions;
    kernels::Arithmetic arithmetic = kernels::Arithmetic::matvec;
    /// Fills a row with its token's embedding, or an image's.
    pipeline::FunctionRef<void(std::size_t row, std::span<float>)> embed;
    pipeline::CancelCheck cancelled;
    /// Optional; called before each layer, when the pipeline is at rest.
    pipeline::FunctionRef<void(std::size_t layer)> before_layer;
    /// Optional; asked before each sublayer but the first that this call runs. True ends the call there.
    pipeline::FunctionRef<bool()> pause;
    /// Where a paused step goes on. residual() must hold what it did then.
    std::size_t first_sublayer = 0;
  };

  /// The most memory that steps of up to `rows` rows touch, whatever larger size the pass was made for.
  static std::uint64_t bytes(const Network& network, kernels::Isa isa, std::size_t rows, std::size_t workers);
  static std::size_t residual_bytes(const Network& network, std::size_t rows);

  ForwardPass(const Network& network, std::size_t rows, const pipeline::Context& context, pipeline::Pipeline& pipeline,
              pipeline::TrunkStream* stream);

  /// Advances the positions' states. If it throws, recurrent state is left between two positions and is useless.
  /// If it pauses, it returns the sublayer to go on with.
  std::optional<std::size_t> run(const Request& request);
  /// All that a step of `rows` rows carries from one sublayer to the next, beside its positions' states.
  std::span<std::byte> residual(std::size_t rows) const {
    return scratch_.bytes().first(residual_bytes(network_, rows));
  }
  /// The logits after rows first_row onward of the last step. Always by matvec, since one row is the usual case.
  /// Throws if any is not finite.
  void logits(std::size_t first_row, Rows out, pipeline::CancelCheck cancelled);

 private:
  const Network& network_;
  pipeline::Pipeline& pipeline_;
  pipeline::Tracer* tracer_;
  Compute compute_;
  RouteGuesser guesser_;
  io::Memory scratch_;
  std::vector<std::uint32_t> route_ids_;
  std::vector<float> route_weights_;
  Rows normalised_;
};

}  // namespace waste::model
