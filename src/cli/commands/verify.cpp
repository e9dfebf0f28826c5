#include <nlohmann/json.hpp>
#include <optional>

#include "cli/commands/command.hpp"
#include "cli/commands/phase_progress.hpp"
#include "cli/commands/sidecars.hpp"
#include "cli/terminal/interrupt.hpp"
#include "container/audit.hpp"
#include "convert/compare.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

class VerifyCommand final : public Command {
  void declare(Flags& flags) override {
    flags.add_operand("MODEL", "A container's directory", model_);
    flags.add_text("--source", "SOURCE", "Also compare every weight with this directory or hf:OWNER/NAME", source_);
    flags.add_count("--threads", "Threads for the comparison; 0 is every core", threads_);
    flags.add_switch("--json", "Print the result as JSON", json_);
  }

  void run(Console& console) override {
    const Interrupt interrupt;
    const container::Container container(model_);
    convert::require_complete(container);
    const auto on_problem = [&](std::string_view line) {
      problems_.emplace_back(line);
      console.error(line);
    };
    const container::AuditReport audit = container::audit(
        container, {on_problem, console.progress("checking", Console::Unit::bytes), interrupt.token()});
    if (audit.damaged == 0) check_sidecars(container, on_problem);
    if (audit.without_checksum > 0) {
      console.note(fmt::format("{} tensors and codebooks have no checksum; they were only seen to be finite",
                               audit.without_checksum));
    }
    const container::Manifest& manifest = container.manifest();
    if (!manifest.is_sealed()) {
      console.note(
          "this container has no seal, so a changed config or another model's bank could not be told; converting it "
          "again gives it one");
    }
    std::optional<convert::Comparison> comparison;
    if (source_ && problems_.empty()) {
      comparison = convert::compare(
          container, {*source_, threads_, on_problem, phase_progress(console, "comparing"), interrupt.token()});
    }

    if (json_) print_json(manifest, audit, comparison, console);
    if (!problems_.empty()) {
      fail(ErrorCode::bad_file, "{}: {} of its parts {}", model_.string(), problems_.size(),
           comparison ? "failed the comparison with " + *source_ : "failed the check");
    }
    if (json_) return;
    console.print(
        fmt::format("{}: {} records and {} tensors are sound\n", model_.string(), audit.records, audit.tensors));
    if (!manifest.source.commit.empty()) {
      console.print(fmt::format("it was made from {} at commit {}\n", manifest.source.name, manifest.source.commit));
    }
    if (!comparison) return;
    console.print(fmt::format("it matches {}, with an error of {:.1f}% in the experts and {:.1f}% in the trunk\n",
                              *source_, 100 * comparison->expert_error, 100 * comparison->trunk_error));
  }

  void print_json(const container::Manifest& manifest, const container::AuditReport& audit,
                  const std::optional<convert::Comparison>& comparison, Console& console) const {
    Json result = {{"ok", problems_.empty()},
                   {"format_version", manifest.format_version()},
                   {"sealed", manifest.is_sealed()},
                   {"source", manifest.source.name},
                   {"commit", manifest.source.commit},
                   {"records", audit.records},
                   {"tensors", audit.tensors},
                   {"without_checksum", audit.without_checksum},
                   {"problems", problems_}};
    if (comparison)
      result.update({{"expert_error", comparison->expert_error}, {"trunk_error", comparison->trunk_error}});
    console.print_json(result);
  }

  std::filesystem::path model_;
  std::optional<std::string> source_;
  std::size_t threads_ = 0;
  bool json_ = false;
  std::vector<std::string> problems_;
};

}  // namespace

CommandEntry verify_command() {
  return command_entry<VerifyCommand>("verify", "Check every record of a container, alone or against its source");
}

}  // namespace waste::cli
