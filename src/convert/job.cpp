#include "convert/job.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "container/codebooks.hpp"
#include "container/sealed_files.hpp"
#include "convert/agreement.hpp"
#include "convert/calibration/sequences.hpp"
#include "convert/container_files.hpp"
#include "convert/expert_blocks.hpp"
#include "convert/resume.hpp"
#include "convert/sidecar_trial.hpp"
#include "io/links.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/width_cost.hpp"

namespace waste::convert {
namespace {

Options with_listeners(Options options) {
  if (!options.on_note) options.on_note = [](std::string_view) {};
  if (!options.on_progress) options.on_progress = [](Phase, std::uint64_t, std::uint64_t) {};
  return options;
}

/// Journals hold these words, and they are compared.
std::string describe_settings(const Job& job) {
  return fmt::format("{} experts{} and a {}-bit trunk{}", container::format_label(job.format),
                     job.options.recipe == encoder::Recipe::greedy ? " from the greedy encoder" : "", job.trunk_bits,
                     job.method.words);
}

std::uint32_t layout_checksum(const Job& job) {
  const std::string manifest = container::format_manifest(job.manifest);
  std::uint32_t crc = crc32(std::as_bytes(std::span(manifest)));
  for (const Step& step : job.steps) {
    for (const checkpoint::Block& block : step.blocks) {
      const std::array<std::uint64_t, 6> facts{step.blocks.size(),  block.values->shard, block.values->offset,
                                               block.values->bytes, block.first_row,     block.rows};
      crc = crc32(std::as_bytes(std::span(facts)), crc);
    }
  }
  return crc;
}

void require_apart(const std::filesystem::path& source, const std::filesystem::path& output) {
  std::error_code absent;
  if (std::filesystem::equivalent(source, output, absent)) {
    fail(ErrorCode::invalid_argument, "{} is the checkpoint itself; give the container a directory of its own",
         output.string());
  }
  for (auto above = io::real_path(source); above.has_relative_path(); above = above.parent_path()) {
    if (!std::filesystem::equivalent(above, output / work_folder, absent)) continue;
    fail(ErrorCode::invalid_argument, "{} is inside the conversion's work folder; move it out", source.string());
  }
}

/// Null if the work is to be begun afresh.
std::unique_ptr<Job> plan_to_resume(const Options& options, OutputDirectory& output) {
  const std::optional<Journal>& earlier = output.journal();
  if (!earlier) return nullptr;
  auto job = std::make_unique<Job>(options, output, &*earlier);
  const std::string obstacle = obstacle_to_resuming(*job, *earlier);
  if (obstacle.empty()) {
    take_up(*job, *earlier);
    return job;
  }
  if (options.force && !output.holds_reclaimed_work()) return nullptr;
  fail(ErrorCode::io, "cannot resume {}: {}; {}", output.path().string(), obstacle,
       output.holds_reclaimed_work()
           ? "--reclaim has deleted shards that it was made from, so finish it with the command that began it"
           : "use --force to start again");
}

/// A chat.json that convert wrote and that has since been damaged must not pass for the user's own.
void require_undamaged_chat_file(const std::filesystem::path& directory) {
  container::Manifest old;
  try {
    const std::filesystem::path file = directory / container::manifest_file;
    old = container::parse_manifest(read_file(file, container::max_manifest_bytes), file.string());
  } catch (const Error&) {
    return;  // there is nothing to judge it by
  }
  const auto sealed = old.sealed_files.find(std::string(chat_file));
  if (sealed != old.sealed_files.end()) container::check_sealed_file(directory / chat_file, sealed->second);
}

TriedTokenizer add_sidecars(Job& job) {
  const Options& options = job.options;
  job.sidecars = make_sidecars(job.source.get(), job.model, job.manifest, !options.without_tokenizer, options.on_note);
  Sidecars in_force = job.sidecars;
  if (has_users_chat_file(job.output.path())) {
    require_undamaged_chat_file(job.output.path());
    const std::string name(chat_file);
    job.sidecars.erase(name);
    in_force[name] = read_file(job.output.path() / name, checkpoint::max_config_bytes);
  }
  return try_sidecars(in_force, job.model.spec, job.manifest, job.source.get(), options.on_note);
}

void add_calibration(Job& job, const TriedTokenizer& tokenizer) {
  if (!job.method.calibrates) return;
  const Calibration& wanted = job.options.calibration;
  if (wanted.source == Calibration::Source::tokens) {
    job.calibration = wanted.tokens;
  } else if (tokenizer.vocabulary) {
    job.calibration = calibration_sequences(wanted.text, *tokenizer.vocabulary, tokenizer.format.get(), job.model.spec,
                                            job.model.inventory);
  }
  if (wanted.source == Calibration::Source::text && (wanted.text.empty() || job.calibration.empty())) {
    fail(ErrorCode::invalid_argument, "--calibration needs {}", tokenizer.vocabulary ? "some text" : "a tokenizer");
  }
  if (job.calibration.empty()) return job.options.on_note("with no tokenizer there is no calibration, so more is lost");
  if (wanted.source == Calibration::Source::text &&
      job.calibration_tokens() == calibration_capacity(job.model.spec, job.model.inventory)) {
    job.options.on_note(
        fmt::format("only the first {} tokens of the calibration text are used", job.calibration_tokens()));
  }
  job.encoder.calibrate_on(job.calibration, job.model.spec);
}

container::Manifest manifest_for(const Job& job) {
  container::Manifest manifest = lay_out_container(job.model, job.checkpoint, job.format, job.trunk_bits);
  if (job.method.rotates) return with_rotations(std::move(manifest), job.model.spec);
  return manifest;
}

}  // namespace

Job::Job(const Options& given, OutputDirectory& directory, const Journal* earlier)
    : options(with_listeners(given)),
      output(directory),
      source(options.source, options.stop, options.on_note,
             earlier != nullptr ? earlier->origin : checkpoint::Origin()),
      model(describe_model(checkpoint::read_config(source.get()), source.get().name_of("config.json"))),
      defaults(earlier != nullptr ? earlier->default_widths
                                  : model::default_widths(model::count_weights(model.inventory))),
      trunk_bits(options.trunk_bits.value_or(defaults.trunk)),
      with_reclaimed(with_reclaimed_shards(source.get(), output)),
      checkpoint(open_checkpoint(*with_reclaimed, model.quantization, model.spec, model.flat.prefix)),
      format(options.as_published ? published_format(checkpoint, model.flat.prefix, model.inventory)
                                  : options.format.value_or(kernels::ExpertFormat::nibble(defaults.experts))),
      method(choose_method(options, format, trunk_bits, earlier != nullptr && earlier->plain_defaults)),
      manifest(manifest_for(*this)),
      encoder(manifest, options.recipe, options.stop),
      steps(plan_steps(checkpoint, manifest, model.inventory, options.step_weights, encoder.sample_weights(),
                       options.expert_memory_bytes, method.calibrates ? &model.spec : nullptr)),
      shards(find_shard_uses(checkpoint, steps)),
      journal{.settings = describe_settings(*this),
              .layout = layout_checksum(*this),
              .default_widths = defaults,
              .plain_defaults = earlier != nullptr && earlier->plain_defaults,
              .origin = source.get().origin(),
              .replaces = output.holds_container()} {
  require_steps_fit(steps, manifest);
  for (ShardUse& use : shards) {
    use.present = source.get().find(use.shard->file).has_value();
    journal.shards[use.shard->file].info = use.shard->info;
  }
  // After the layout's checksum: the same weights from elsewhere may finish the work.
  manifest.source = {journal.origin.name, journal.origin.commit};
  for (const checkpoint::Shard& shard : checkpoint.shards()) manifest.source.shard_bytes[shard.file] = shard.info.bytes;
}

const std::string* Job::reclaimed_source(const Step& step) const {
  for (const ShardUse& use : shards) {
    if (!use.present && use.feeds(step)) return &use.shard->file;
  }
  return nullptr;
}

std::vector<std::string> Job::needed_for_checking() const {
  std::vector<std::string> files;
  for (const ShardUse& use : shards) {
    const auto is_fed = [&](std::size_t index) { return use.feeds(steps[index]); };
    if (!use.present && std::ranges::any_of(journal.unchecked, is_fed)) files.push_back(use.shard->file);
  }
  return files;
}

std::size_t Job::calibration_tokens() const {
  std::size_t count = 0;
  for (const std::vector<Token>& sequence : calibration) count += sequence.size();
  return count;
}

void Job::restore_codebooks(const container::Bank& bank) {
  encoder.restore_codebooks(container::read_codebook_block(format, bank, destination() / container::codebooks_file));
}

std::unique_ptr<Job> plan_job(const Options& options, OutputDirectory& output) {
  std::unique_ptr<Job> job = plan_to_resume(options, output);
  if (!job) job = std::make_unique<Job>(options, output, nullptr);
  const std::string source = job->source.get().name();
  require_apart(source, output.path());
  if (const std::vector<std::string> gone = job->needed_for_checking(); !gone.empty()) {
    job->options.reclaim = false;
    job->options.on_note(fmt::format(
        "the release that began this conversion kept no checksums of the trunk and codebooks, and what it made from "
        "{}{} cannot be checked, so no more shards are deleted; to have it checked, put the reclaimed shards back and "
        "run the same command",
        gone[0], gone.size() == 1 ? "" : fmt::format(" and {} more", gone.size() - 1)));
  }
  if (job->options.reclaim) require_reclaimable(source, job->shards);
  add_calibration(*job, add_sidecars(*job));
  // Once a shard is gone, finishing is the only way to keep its weights.
  if (std::ranges::all_of(job->shards, &ShardUse::present)) {
    require_every_tensor_used(job->checkpoint, job->model.spec, job->manifest, job->steps, job->options);
  }
  return job;
}

Product describe_product(const Job& job) {
  const kernels::ExpertFormat& format = job.format;
  std::string cost;
  if (job.method.rotates && !job.calibration.empty()) {
    cost = describe_width_cost(format.has_codebooks() ? format.bits_per_weight() : 0, job.trunk_bits);
  }
  return {.architecture = job.manifest.architecture,
          .format = container::format_label(format),
          .expert_bits = format.bits_per_weight(),
          .trunk_bits = job.trunk_bits,
          .rotated = job.method.rotates,
          .calibration_tokens = job.calibration_tokens(),
          .cost = cost,
          .container_bytes = job.manifest.total_bytes(),
          .source = job.manifest.source.name,
          .commit = job.manifest.source.commit};
}

}  // namespace waste::convert
