#include "cli/measure/disk.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "convert/encoder/noise.hpp"
#include "engine/runtime.hpp"
#include "io/atomic_file.hpp"
#include "io/links.hpp"
#include "io/memory.hpp"
#include "io/paths.hpp"
#include "io/reader.hpp"
#include "support/fail.hpp"

namespace waste::measure {
namespace {

using pipeline::Clock;

constexpr std::array<std::size_t, 5> trial_depths{2, 4, 8, 16, 32};
constexpr std::size_t most_bytes_in_flight = 128 * mib;
/// Reads go round this much memory, as a run's go round its cache. Where the processor moves the bytes, as it does for
/// an encrypted or virtual drive, a few buffers that stay in its own caches would fill a third faster.
constexpr std::size_t ring_bytes = 96 * mib;
/// A greater depth delays demands, so it must earn its place.
constexpr double deeper_must_gain = 1.05;
/// Several times as long as the slowest clocks take to read.
constexpr std::chrono::microseconds least_interruption{5};
/// As a run's threads do when they wait. Those that never yield can starve the thread that submits reads.
constexpr std::chrono::microseconds between_yields{200};

/// Keeps a number of random reads in flight.
class RandomReads final : io::ReadHandler {
 public:
  RandomReads(const std::deque<io::File>& files, std::size_t record_bytes, const PipelineOptions& options)
      : files_(files), record_bytes_(round_up(record_bytes, io::block_bytes)), runtime_(for_every_depth(options)) {
    for (const io::File& file : files) records_ += file.size() / record_bytes;
  }

  bool allows(std::size_t depth) const {
    return depth * record_bytes_ <= most_bytes_in_flight || depth == trial_depths[0];
  }

  /// Ends early once as much has been read as the files hold.
  DiskRate measure(std::size_t depth, double seconds) {
    make_buffers(std::max<std::uint64_t>(depth, std::min<std::uint64_t>(records_, ring_bytes / record_bytes_)));
    std::vector<io::Read> reads(depth);
    const auto start = Clock::now();
    deadline_ = start + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
    completed_ = 0;
    in_flight_ = depth;
    for (io::Read& read : reads) {
      read.handler = this;
      submit_anywhere(read);
    }
    const double lost_s = keep_cores_busy();
    for (const io::Read& read : reads) {
      if (read.status != io::Read::Status::ok)
        throw read.source->read_error(read.error_number, read.offset + read.needed_bytes);
    }
    const auto bytes = static_cast<double>(completed_ * record_bytes_);
    return {bytes / pipeline::seconds(Clock::now() - start), depth, std::ranges::all_of(files_, &io::File::direct),
            lost_s / bytes};
  }

 private:
  static PipelineOptions for_every_depth(PipelineOptions options) {
    options.io_depth = options.io_threads = trial_depths.back();
    return options;
  }

  /// On huge pages, as the cache's slots are: a read into scattered small pages can take twice as long.
  void make_buffers(std::size_t count) {
    if (memory_.size() < count * record_bytes_) {
      memory_ = io::Memory(round_up(count * record_bytes_, io::huge_page_bytes), io::Memory::Pages::huge);
      std::ranges::fill(memory_.bytes(), std::byte{});
    }
    free_buffers_.clear();
    for (std::size_t i = 0; i < count; ++i) {
      free_buffers_.push_back(memory_.bytes().subspan(i * record_bytes_, record_bytes_));
    }
  }

  /// Until the last read is over. Returns the time for which the average thread was kept from running.
  double keep_cores_busy() {
    pipeline::Executor& executor = runtime_.executor();
    std::atomic<Clock::rep> lost = 0;
    executor.run([&] {
      executor.parallel_for(executor.workers(), [&](std::size_t, std::size_t) {
        for (auto before = Clock::now(), yielded = before; in_flight_ > 0;) {
          const auto now = Clock::now();
          if (now - before > least_interruption) lost += (now - before).count();
          before = now;
          if (now - yielded < between_yields) continue;
          std::this_thread::yield();
          yielded = now;
        }
      });
    });
    return pipeline::seconds(Clock::duration(lost)) / static_cast<double>(executor.workers());
  }

  void submit_anywhere(io::Read& read) {
    {
      const std::lock_guard lock(mutex_);
      if (!read.buffer.empty()) free_buffers_.push_back(read.buffer);
      read.buffer = free_buffers_.front();
      free_buffers_.pop_front();
      read.source = &files_[random_() % files_.size()];
      read.offset = random_() % std::max<std::uint64_t>(1, read.source->size() / record_bytes_) * record_bytes_;
      read.needed_bytes = std::min<std::uint64_t>(record_bytes_, read.source->size());
    }
    runtime_.context().reader.submit(read);
  }

  void complete(io::Read& read) noexcept override {
    if (++completed_ < records_ && read.status == io::Read::Status::ok && Clock::now() < deadline_) {
      submit_anywhere(read);
    } else {
      --in_flight_;
    }
  }

  const std::deque<io::File>& files_;
  std::size_t record_bytes_;
  std::uint64_t records_ = 0;
  io::Memory memory_;
  std::mutex mutex_;
  std::deque<std::span<std::byte>> free_buffers_;   ///< the longest unused first
  std::mt19937_64 random_{std::random_device()()};  ///< new each time, or the drive's own cache would serve a rerun
  Clock::time_point deadline_;
  std::atomic<std::uint64_t> completed_ = 0;
  std::atomic<std::size_t> in_flight_ = 0;
  engine::Runtime runtime_;
};

io::File::Access access_for(const PipelineOptions& options) {
  return options.direct_io ? io::File::Access::direct : io::File::Access::buffered;
}

DiskRate measure_files(const std::deque<io::File>& files, std::size_t record_bytes, const PipelineOptions& options,
                       double seconds, const std::stop_token& stop, DiskProbe probe) {
  RandomReads reads(files, record_bytes, options);
  if (probe == DiskProbe::run) {
    std::size_t depth = std::min(options.io_depth, trial_depths.back());
    while (depth > trial_depths[0] && !reads.allows(depth)) --depth;
    return reads.measure(depth, seconds);
  }
  DiskRate best;
  const auto start = Clock::now();
  for (const std::size_t depth : trial_depths) {
    if (stop.stop_requested()) fail(ErrorCode::cancelled, "interrupted");
    // On a slow drive a single round of deep reads would overrun the time many times over.
    if (!reads.allows(depth) || (best.depth > 0 && pipeline::seconds(Clock::now() - start) > seconds)) break;
    const DiskRate rate = reads.measure(depth, seconds / 2 / trial_depths.size());
    if (rate.bytes_per_s > deeper_must_gain * best.bytes_per_s) best = rate;
  }
  return reads.measure(best.depth, seconds / 2);
}

}  // namespace

DiskRate measure_disk(const container::Container& container, const PipelineOptions& options, double seconds,
                      const std::stop_token& stop, DiskProbe probe) {
  std::deque<io::File> files;
  for (const container::Bank& bank : container.manifest().banks)
    files.emplace_back(container.bank_path(bank), access_for(options));
  return measure_files(files, container.manifest().banks.front().stride, options, seconds, stop, probe);
}

DiskRate measure_disk_under(const std::filesystem::path& directory, std::uint64_t file_bytes, std::size_t record_bytes,
                            const PipelineOptions& options, double seconds, const std::stop_token& stop) {
  std::filesystem::path path;
  do {
    path = directory / fmt::format(".waste-pipe-disk-test-{:08x}", std::random_device()());
  } while (exists(std::filesystem::file_status(io::entry_type(path))));
  io::AtomicFile file(path);
  std::vector<std::byte> record(record_bytes);
  for (std::uint64_t written = 0; written < file_bytes; written += record_bytes) {
    encoder::Noise(written).fill(record);
    file.write(record);
  }
  file.commit();
  // Only at the end: Windows' reader opens the file again, and failing that would read one record at a time.
  const struct Deletion {
    const std::filesystem::path& file;
    ~Deletion() { io::delete_file(file); }
  } deletion{path};
  std::deque<io::File> files;
  files.emplace_back(path, access_for(options));
  return measure_files(files, record_bytes, options, seconds, stop, DiskProbe::run);
}

}  // namespace waste::measure
