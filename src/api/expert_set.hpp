#pragma once
// From a host's description of its experts to the pipeline's.

#include <exception>
#include <mutex>
#include <utility>

#include "pipeline/experts.hpp"
#include "waste/pipeline.hpp"

namespace waste::api {

/// Carries the latest exception of a host's reader from an I/O thread to the caller.
class ReaderFailure {
 public:
  void keep(std::exception_ptr failure) {
    const std::lock_guard lock(mutex_);
    failure_ = std::move(failure);
  }
  void rethrow_if_any() {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  std::mutex mutex_;
  std::exception_ptr failure_;
};

kernels::ExpertFormat to_format(const ExpertLayout& layout);

/// Opens the banks' files, or throws. The result borrows the codebooks of `experts`, and `failure`.
pipeline::Experts open_experts(const ExpertSet& experts, bool direct_io, ReaderFailure& failure);

}  // namespace waste::api
