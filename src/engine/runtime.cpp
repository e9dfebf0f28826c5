#include "engine/runtime.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "engine/errors.hpp"
#include "io/system.hpp"
#include "pipeline/executor/traced_executor.hpp"
#include "pipeline/validation.hpp"
#include "support/fail.hpp"
#include "support/output_file.hpp"

namespace waste::engine {
namespace {

constexpr std::size_t most_threads = 1024;

void check_cpus(const std::vector<int>& cpus) {
  const std::vector<int> allowed = io::allowed_cpus();
  for (const int cpu : cpus) {
    if (!allowed.empty() && std::ranges::find(allowed, cpu) == allowed.end()) {
      fail(ErrorCode::invalid_argument, "CPU {} does not exist or is not allowed to this process", cpu);
    }
  }
}

std::shared_ptr<io::Reader> open_reader(const PipelineOptions& options, std::vector<std::string>& notes) {
  if (options.io == IoBackend::uring) return io::make_uring_reader(options.io_depth);
  if (options.io == IoBackend::automatic) {
    try {
      if (auto reader = io::make_system_reader(options.io_depth)) return reader;
    } catch (const io::Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      notes.push_back(fmt::format("{}; reading on a thread pool instead", error.what()));
    }
  }
  return io::make_thread_reader(options.io_threads);
}

}  // namespace

kernels::Isa choose_isa(const PipelineOptions& options) {
  const std::vector<kernels::Isa> supported = kernels::supported_isas();
  if (options.isa == Isa::automatic) return supported.back();
  const kernels::Isa isa = options.isa == Isa::avx2     ? kernels::Isa::avx2
                           : options.isa == Isa::avx512 ? kernels::Isa::avx512
                           : options.isa == Isa::neon   ? kernels::Isa::neon
                                                        : kernels::Isa::portable;
  if (std::ranges::find(supported, isa) == supported.end()) {
    fail(ErrorCode::unsupported, "the {} kernels cannot run here; the best that can are {}", kernels::isa_name(isa),
         kernels::isa_name(supported.back()));
  }
  return isa;
}

std::size_t choose_threads(const PipelineOptions& options) {
  if (options.threads > most_threads) {
    fail(ErrorCode::invalid_argument, "there can be at most {} threads, not {}", most_threads, options.threads);
  }
  if (options.threads > 0) return options.threads;
  return options.cpus.empty() ? io::usable_cores() : options.cpus.size();
}

std::uint64_t runtime_bytes(const PipelineOptions& options) {
  constexpr std::uint64_t touched_stack_bytes = 256 << 10;
  return (choose_threads(options) + options.io_threads + 2) * touched_stack_bytes +
         (options.trace_file.empty() ? 0 : pipeline::Tracer::default_bytes);
}

struct Runtime::Trace {
  Trace(const std::filesystem::path& path, std::function<void(std::string_view)> report)
      : file(path, trace_kind()), on_failure(std::move(report)) {}

  OutputFile file;
  pipeline::Tracer tracer;
  std::function<void(std::string_view)> on_failure;
};

Runtime::Runtime(const PipelineOptions& options, Overrides overrides,
                 std::function<void(std::string_view)> on_trace_failure)
    : isa_(choose_isa(options)), executor_(std::move(overrides.executor)), reader_(std::move(overrides.reader)) {
  check_cpus(options.cpus);
  try {
    pipeline::validate(options);
    if (!options.trace_file.empty()) trace_ = std::make_unique<Trace>(options.trace_file, std::move(on_trace_failure));
    if (!executor_) executor_ = pipeline::make_tbb_executor(choose_threads(options), options.cpus);
    if (trace_) executor_ = pipeline::trace_regions(std::move(executor_), trace_->tracer);
    if (!reader_) reader_ = open_reader(options, notes_);
    if (options.io_limit_bytes_per_s > 0) reader_ = io::limit_rate(reader_, options.io_limit_bytes_per_s);
  } catch (const std::system_error& error) {
    fail(ErrorCode::io, "cannot start reading: {}", io::describe_errno(error.code().value()));
  } catch (...) {
    rethrow_as_error();
  }
  if (executor_->workers() < options.threads) {
    notes_.push_back(fmt::format("using {} threads, not {}: this process has no more processors", executor_->workers(),
                                 options.threads));
  }
}

Runtime::~Runtime() {
  if (!trace_) return;
  try {
    trace_->tracer.write([this](std::string_view text) { trace_->file.write(text); });
    trace_->file.commit();
  } catch (const std::exception& error) {
    if (trace_->on_failure) trace_->on_failure(error.what());
  }
}

pipeline::Tracer* Runtime::tracer() const { return trace_ ? &trace_->tracer : nullptr; }

}  // namespace waste::engine
