#include "convert/convert.hpp"

#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "checkpoint/source.hpp"
#include "cli/commands/command.hpp"
#include "cli/commands/phase_progress.hpp"
#include "cli/flags/format_flags.hpp"
#include "cli/terminal/interrupt.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste::cli {
namespace {

/// The keys that a report and a forecast share, and then `own`.
Json product_json(const convert::Product& product, const Json& own) {
  const auto if_known = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json json = {{"arch", product.architecture},
               {"format", product.format},
               {"bits", product.expert_bits},
               {"trunk_bits", product.trunk_bits},
               {"rotated", product.rotated},
               {"calibration_tokens", product.calibration_tokens},
               {"container_bytes", product.container_bytes},
               {"source", if_known(product.source)},
               {"commit", if_known(product.commit)}};
  json.update(own);
  return json;
}

std::string product_label(const convert::Product& product) {
  const std::string calibrated =
      product.calibration_tokens > 0 ? fmt::format(", calibrated on {} tokens", product.calibration_tokens) : "";
  return fmt::format("{}, {} experts, {}-bit trunk{}", product.architecture, product.format, product.trunk_bits,
                     calibrated);
}

convert::Calibration read_calibration(const std::string& file) {
  if (file == "none") return {convert::Calibration::Source::none};
  std::string text = decode_text(read_file(file == "-" ? "/dev/stdin" : file, 64 * mib), file);
  return {convert::Calibration::Source::text, std::move(text)};
}

class ConvertCommand final : public Command {
  void declare(Flags& flags) override {
    flags.add_operand(
        "SOURCE", "A safetensors checkpoint's directory, its folder in the hub's cache, or hf:OWNER/NAME[@REVISION]",
        options_.source);
    flags.add_operand("OUT", "The container to make, or an unfinished one to resume", options_.output);
    format_.declare(flags, "by the model's size; 3 for vq3r", "by the model's size");
    flags.add_choice("--encoder", "greedy is WASTE's less accurate recipe, as a baseline (default beam)",
                     options_.recipe, {{"beam", encoder::Recipe::beam}, {"greedy", encoder::Recipe::greedy}});
    flags.add_text("--calibration", "FILE|none",
                   "Text like that which the model will see (default: a built-in mixture)", calibration_file_);
    flags.add_switch("--no-rotation", "Store the weights unrotated, which loses more, as a baseline",
                     without_rotation_);
    flags.add_switch("--no-tokenizer", "Leave out a tokenizer that cannot be used; the container takes only --ids",
                     options_.without_tokenizer);
    flags.add_count("--threads", "Encoding threads; 0 is every core that may be used", options_.threads);
    flags.add_switch("--dry-run", "Give sizes, free space and the time needed, and change nothing", dry_run_);
    flags.add_switch("--reclaim", "Delete each shard of SOURCE once all that is made from it has been read back",
                     options_.reclaim);
    flags.add_switch("--force",
                     "Replace a finished container once the new one is whole, or work that cannot be resumed",
                     options_.force);
    flags.add_switch("--json", "Print the result as JSON", json_);
  }

  void run(Console& console) override {
    options_.format = format_.expert_format();
    options_.trunk_bits = format_.trunk_bits();
    options_.as_published = format_.as_published();
    const bool copies = options_.as_published || options_.format == kernels::ExpertFormat::mxfp4();
    if (copies && options_.recipe == encoder::Recipe::greedy) {
      throw UsageError("this --format copies the experts as they are; leave out --encoder");
    }
    if (options_.reclaim && checkpoint::is_hub_name(options_.source)) {
      throw UsageError("--reclaim is for a directory; a download is never kept on disk");
    }
    options_.rotation = !without_rotation_;
    if (calibration_file_) options_.calibration = read_calibration(*calibration_file_);
    const Interrupt interrupt;
    options_.stop = interrupt.token();
    options_.on_note = [&console](std::string_view line) { console.note(line); };
    options_.on_progress = phase_progress(console, "converting");
    if (dry_run_) return print_forecast(convert::forecast(options_), console);
    try {
      print_report(convert::convert(options_), console);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled) throw;
      fail(ErrorCode::cancelled, "stopped; run the same command to resume");
    }
  }

  void print_report(const convert::Report& report, Console& console) const {
    if (json_) {
      return console.print_json(product_json(report.product, {{"reclaimed_bytes", report.reclaimed_bytes},
                                                              {"expert_error", report.expert_error},
                                                              {"trunk_error", report.trunk_error},
                                                              {"weights_per_s", report.weights_per_s},
                                                              {"seconds", report.seconds},
                                                              {"resumed", report.resumed},
                                                              {"unchecked", report.unchecked}}));
    }
    console.print(fmt::format("{}: {}, {}; error {:.1f}% in the experts and {:.1f}% in the trunk\n",
                              options_.output.string(), product_label(report.product),
                              format_size(report.product.container_bytes), 100 * report.expert_error,
                              100 * report.trunk_error));
    if (!report.unchecked.empty()) {
      console.print(fmt::format(
          "what an earlier release made from {} reclaimed shards is unchecked, so the other shards were kept; with the "
          "whole checkpoint, `waste-pipe verify {} --source CHECKPOINT` compares it, and `convert --force` makes it "
          "again\n",
          report.unchecked.size(), options_.output.string()));
    }
    const std::string reclaimed = options_.reclaim ? ", " + format_size(report.reclaimed_bytes) + " reclaimed" : "";
    console.report(fmt::format("[{}, {:.1f} million expert weights/s{}]", format_duration(report.seconds),
                               report.weights_per_s / 1e6, reclaimed));
  }

  void print_forecast(const convert::Forecast& forecast, Console& console) const {
    const bool downloads = checkpoint::is_hub_name(options_.source);
    const bool fits = forecast.needed_bytes <= forecast.free_bytes;
    if (json_) {
      return console.print_json(product_json(forecast.product, {{"read_bytes", forecast.read_bytes},
                                                                {"download_bytes", downloads ? forecast.read_bytes : 0},

                                                                {"needed_bytes", forecast.needed_bytes},
                                                                {"free_bytes", forecast.free_bytes},
                                                                {"fits", fits},
                                                                {"estimated_s", forecast.seconds},
                                                                {"reclaim", forecast.reclaim},
                                                                {"reclaim_bytes", forecast.reclaim_bytes},
                                                                {"resumes", forecast.resumes}}));
    }
    const auto row = [&](std::string_view label, const std::string& value) {
      console.print(fmt::format("{:<16}{}\n", label, value));
    };
    const convert::Product& product = forecast.product;
    row("model", product_label(product) + (forecast.resumes ? ", resuming" : ""));
    if (!product.commit.empty()) row("commit", product.commit);
    row(downloads ? "download" : "to read", format_size(forecast.read_bytes));
    row("container", format_size(product.container_bytes));
    if (!product.cost.empty()) row("widths cost", product.cost);
    row("space needed", format_size(forecast.needed_bytes));
    row("free space", format_size(forecast.free_bytes) + (fits ? "" : ", which is not enough"));
    row("estimated time", format_duration(forecast.seconds));
    for (const std::string& shard : forecast.reclaim) row("would delete", shard);
    if (options_.reclaim) row("would reclaim", format_size(forecast.reclaim_bytes));
  }

  convert::Options options_;
  FormatFlags format_;
  std::optional<std::string> calibration_file_;
  bool without_rotation_ = false;
  bool dry_run_ = false;
  bool json_ = false;
};

}  // namespace

CommandEntry convert_command() {
  return command_entry<ConvertCommand>("convert", "Make a container from a checkpoint on disk or on the hub");
}

}  // namespace waste::cli
