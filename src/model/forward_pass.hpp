#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "model/network.hpp"
#include "model/route_guesser.hpp"

namespace waste::model {

/// Consecutive positions of one sequence, with all that they carry from one sublayer to the next.
struct Segment {
  std::span<const Position> positions;
  Rows stream;  ///< a row for each position, from ForwardPass::stream_in()
  /// Once set, the segment is passed over. Its recurrent state is then between two positions, and useless.
  std::exception_ptr error;
};

/// Takes segments through a loaded model, a sublayer at a time, and keeps nothing of theirs between calls. So any may
/// pause, join others or leave them, and none of that changes a bit. Generation and prefill have no other path.
/// One caller at a time, inside Executor::run(). Allocates nothing after construction.
class ForwardPass {
 public:
  /// A sublayer without experts takes no more rows than this in a call: its products gain nothing from more.
  static constexpr std::size_t most_dense_rows = 512;

  /// The most memory that calls with up to `rows` rows touch, whatever larger size the pass was made for.
  static std::uint64_t bytes(const Network& network, kernels::Isa isa, std::size_t rows, std::size_t workers);
  static std::size_t stream_bytes(const Network& network, std::size_t rows);

  ForwardPass(const Network& network, std::size_t rows, const pipeline::Context& context, pipeline::Pipeline& pipeline,
              pipeline::TrunkStream* stream);

  /// These four may be called from any thread.
  std::size_t sublayers() const { return sublayers_.size(); }
  bool has_experts(std::size_t sublayer) const { return sublayers_[sublayer]->block->router() != nullptr; }
  /// The rows of a residual stream in `memory`, which has stream_bytes() for them.
  Rows stream_in(const io::Memory& memory, std::size_t rows) const;
  /// The start of a row of a stream, which is to hold its embedding before the first sublayer.
  std::span<float> embedding_in(Rows stream, std::size_t row) const {
    return stream[row].first(network_.spec().hidden);
  }

  /// Announces that `rows` rows will go through the sublayers from `sublayer` on, so that reading can start. Call it
  /// again before going back, repeating a sublayer with experts, or changing the arithmetic.
  void begin(std::size_t rows, kernels::Arithmetic arithmetic, std::size_t sublayer);
  /// Advances the segments' streams and states through one sublayer. An error goes to the segments that it concerns;
  /// only pipeline::Cancelled is thrown.
  void run(std::size_t sublayer, std::span<Segment> segments, pipeline::CancelCheck cancelled = {});
  /// Fills `out` with the logits of the segments that have no error, row after row. Always by matvec, since one row is
  /// the usual case. Pass each row to are_sound() before use.
  void logits(std::span<const Segment> segments, Rows out, pipeline::CancelCheck cancelled = {});
  static bool are_sound(std::span<const float> logits);
  /// What logits that are not sound mean.
  static std::exception_ptr unsound_error();

  /// Gives back the memory that calls have touched.
  void release_scratch();

 private:
  /// Puts the rows of the segments that have no error into positions_.
  Streams gather(std::span<const Segment> segments);
  Scratch block_scratch(std::size_t rows) const;
  void run_together(const Sublayer& sublayer, std::span<const Segment> segments);
  /// For banks whose experts follow from the tokens of the first `rows` positions.
  void foretell(const pipeline::Guesses& guesses, std::size_t rows) const;
  void fetch_by_token(std::size_t rows);

  const Network& network_;
  pipeline::Pipeline& pipeline_;
  pipeline::Tracer* tracer_;
  std::vector<const Sublayer*> sublayers_;
  std::vector<std::size_t> next_banks_;  ///< by sublayer: its own bank, or the first after it
  kernels::Arithmetic arithmetic_ = kernels::Arithmetic::matvec;
  Compute compute_;
  RouteGuesser guesser_;
  io::Memory scratch_;
  std::vector<Position> positions_;
  std::vector<std::uint32_t> route_ids_;
  std::vector<float> route_weights_;
};

}  // namespace waste::model
