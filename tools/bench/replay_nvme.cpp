// Replays real routing through the pipeline alone, with Kimi K3's record size, on a simulated NVMe drive that sets the
// pace. Prints the share of the drive's time that goes into records that are used.
// usage: replay_nvme ROUTING_FOLDER

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <fstream>
#include <limits>
#include <mutex>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "io/system.hpp"
#include "pipeline/pipeline.hpp"

namespace waste::pipeline {
namespace {

using namespace std::chrono_literals;
using Routes = std::vector<std::vector<std::uint32_t>>;  ///< one token's, by bank

constexpr double drive_bytes_per_s = 7e9;
constexpr auto drive_latency = 80us;
constexpr std::size_t record_bytes = 12'406'784;
/// A layer's trunk, and an expert, at a RAM rate of 100 GB/s.
constexpr auto mixer_time = 3ms;
constexpr auto expert_time = 125us;
/// Granite's, for the next layer's router. No guess says how sure it is, and none is improved.
constexpr double precision = 0.86;
constexpr std::size_t experts_per_bank = 256;
constexpr std::size_t width = 32;
constexpr std::size_t slots = 312;
constexpr std::size_t warming_tokens = 4;
constexpr std::size_t timed_tokens = 48;

void keep_busy(Clock::duration time) {
  for (const auto end = Clock::now() + time; Clock::now() < end;) std::this_thread::yield();
}

class EndlessFile final : public io::Source {
 public:
  std::string name() const override { return "bank"; }
  std::uint64_t size() const override { return std::numeric_limits<std::uint64_t>::max(); }
  std::int64_t read_some(std::uint64_t, std::span<std::byte> buffer) const noexcept override {
    return static_cast<std::int64_t>(buffer.size());
  }
};

/// Serves reads in turn and moves no bytes. What it has been given cannot be cancelled.
class SimulatedDrive final : public io::Reader {
 public:
  ~SimulatedDrive() override {
    enqueue(nullptr);
    thread_.join();
  }
  std::string_view name() const override { return "simulated"; }

 private:
  void start(io::Read& read) noexcept override { enqueue(&read); }

  void enqueue(io::Read* read) {
    const std::lock_guard lock(mutex_);
    const std::chrono::duration<double> length(read ? static_cast<double>(read->needed_bytes) / drive_bytes_per_s : 0);
    free_at_ = std::max(free_at_, Clock::now() + drive_latency) + std::chrono::ceil<Clock::duration>(length);
    queue_.emplace_back(read, free_at_);
    queued_.notify_one();
  }

  void serve() {
    io::favour_wakeups();
    for (;;) {
      std::unique_lock lock(mutex_);
      queued_.wait(lock, [this] { return !queue_.empty(); });
      const auto [read, end] = queue_.front();
      queue_.pop_front();
      lock.unlock();
      if (read == nullptr) return;
      std::this_thread::sleep_until(end);
      read->advance(read->source->read_some(read->offset, read->buffer));
      read->handler->complete(*read);
    }
  }

  std::mutex mutex_;
  std::condition_variable queued_;
  std::deque<std::pair<io::Read*, Clock::time_point>> queue_;
  Clock::time_point free_at_;
  std::thread thread_{[this] { serve(); }};
};

std::vector<Routes> read_tokens(const std::filesystem::path& file) {
  std::vector<Routes> tokens;
  std::ifstream lines(file);
  for (std::string line; tokens.size() < warming_tokens + timed_tokens && std::getline(lines, line);) {
    nlohmann::json::parse(line).at("layers").get_to(tokens.emplace_back());
  }
  if (tokens.size() <= warming_tokens) throw std::runtime_error(fmt::format("{} has no routing", file.string()));
  return tokens;
}

Experts imagine_experts(const Routes& routes) {
  Experts experts{.shape = {.format = kernels::ExpertFormat::mxfp4(), .width = width, .intermediate = width}};
  experts.shape.top_k = routes.at(0).size();
  experts.shape.bank_experts.assign(routes.size(), experts_per_bank);
  experts.shape.record_bytes = record_bytes;
  experts.banks.assign(routes.size(), {{std::make_shared<EndlessFile>()}});
  experts.check = [](ExpertId, std::span<const std::byte>, const io::Source&) { keep_busy(expert_time); };
  return experts;
}

void run_token(Pipeline& pipeline, const Routes& routes, std::mt19937& random) {
  const auto predictor = [&](const Guesses& guesses) {
    const std::vector<std::uint32_t>& truth = routes[guesses.bank];
    for (std::size_t rank = 0; rank < truth.size(); ++rank) {
      std::uint32_t guess = truth[rank];
      if (!std::bernoulli_distribution(precision)(random)) {
        while (std::ranges::count(truth, guess) > 0) guess = random() % experts_per_bank;
      }
      guesses.ids[rank] = guess;
    }
  };
  const std::vector<float> weights(routes[0].size(), 1);
  std::vector<float> hidden(width);
  const kernels::Rows row{hidden.data(), 1, width, width};
  pipeline.begin_step(1, kernels::Arithmetic::matvec);
  for (std::size_t bank = 0; bank < routes.size(); ++bank) {
    keep_busy(mixer_time);
    pipeline.forward(
        {.bank = bank, .ids = routes[bank], .weights = weights, .input = row, .output = row, .predictor = predictor});
  }
}

void replay(const std::filesystem::path& folder) {
  const std::vector<Routes> tokens = read_tokens(folder / "kimi-linear-300.jsonl");
  SimulatedDrive drive;
  const auto executor = make_tbb_executor(1);
  Pipeline pipeline(imagine_experts(tokens[0]), {}, {}, slots, {kernels::Isa::portable, *executor, drive});
  std::mt19937 random(1);
  for (const Routes& routes : std::span(tokens).first(warming_tokens)) run_token(pipeline, routes, random);

  const PipelineStats before = pipeline.stats();
  const auto start = Clock::now();
  for (const Routes& routes : std::span(tokens).subspan(warming_tokens)) run_token(pipeline, routes, random);
  const double possible_bytes = seconds(Clock::now() - start) * drive_bytes_per_s;
  const PipelineStats after = pipeline.stats();
  const std::uint64_t used =
      after.experts_missed + after.experts_prefetched - before.experts_missed - before.experts_prefetched;
  fmt::print("{{\"useful_share\": {:.4f}, \"busy_share\": {:.4f}}}\n",
             static_cast<double>(used * record_bytes) / possible_bytes,
             static_cast<double>(after.bytes_read - before.bytes_read) / possible_bytes);
}

}  // namespace
}  // namespace waste::pipeline

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: replay_nvme ROUTING_FOLDER");
  waste::pipeline::replay(argv[1]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
