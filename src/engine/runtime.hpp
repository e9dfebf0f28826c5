#pragma once
// From the public options to the pipeline's parts.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/pipeline.hpp"
#include "waste/pipeline_options.hpp"

namespace waste::engine {

/// These throw Error for an option that cannot be honoured.
kernels::Isa choose_isa(const PipelineOptions& options);
/// No fewer than the executor will have.
std::size_t choose_threads(const PipelineOptions& options);

/// The memory of a Runtime: the threads' stacks and the tracer.
std::uint64_t runtime_bytes(const PipelineOptions& options);

/// Stand-ins for the parts that the options would choose. Either may be null.
struct Overrides {
  std::shared_ptr<io::Reader> reader;  ///< the rate limit still applies
  std::shared_ptr<pipeline::Executor> executor;
};

/// The instruction set, executor, reader and tracer that options ask for. Must outlive the pipelines that use it.
class Runtime {
 public:
  /// Throws Error, also if the trace file cannot be created.
  explicit Runtime(const PipelineOptions& options, Overrides overrides = {},
                   std::function<void(std::string_view)> on_trace_failure = {});
  /// Writes the trace, if one was asked for.
  ~Runtime();

  kernels::Isa isa() const { return isa_; }
  pipeline::Executor& executor() const { return *executor_; }
  /// Null unless tracing.
  pipeline::Tracer* tracer() const;
  pipeline::Context context() const { return {isa_, *executor_, *reader_, tracer()}; }

  /// Fall-backs that a user would want to know of, a line each.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct Trace;

  std::vector<std::string> notes_;
  kernels::Isa isa_;
  std::unique_ptr<Trace> trace_;
  std::shared_ptr<pipeline::Executor> executor_;
  std::shared_ptr<io::Reader> reader_;
};

}  // namespace waste::engine
