#include "cli/measure/tuning.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "container/container.hpp"
#include "io/system.hpp"
#include "kernels/isa.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/sizes.hpp"

namespace waste::measure {
namespace {

constexpr int tuning_version = 1;

struct Knob {
  std::string_view name;
  std::size_t PipelineOptions::* field;
  std::size_t least, most;
};

constexpr std::array<Knob, 8> knobs{{
    {"threads", &PipelineOptions::threads, 0, 1024},
    {"io-depth", &PipelineOptions::io_depth, 1, 1024},
    {"io-threads", &PipelineOptions::io_threads, 1, 1024},
    {"fetch-queue", &PipelineOptions::fetch_queue, 1, 65536},
    {"ready-queue", &PipelineOptions::ready_queue, 1, 65536},
    {"merge-queue", &PipelineOptions::merge_queue, 1, 65536},
    {"prefetch-distance", &PipelineOptions::prefetch_distance, 0, 64},
    {"prefetch-width", &PipelineOptions::prefetch_width, 0, 65536},
}};

}  // namespace

PipelineOptions tuned(PipelineOptions options, const Tuning& tuning) {
  for (const Knob& knob : knobs) {
    if (const auto found = tuning.find(std::string(knob.name)); found != tuning.end())
      options.*knob.field = found->second;
  }
  return options;
}

std::string as_flags(const Tuning& tuning) {
  std::string flags;
  for (const auto& [name, value] : tuning) flags += fmt::format("{}--{} {}", flags.empty() ? "" : " ", name, value);
  return flags;
}

std::filesystem::path tuning_directory() { return user_config_dir() / "tuning"; }

std::filesystem::path tuning_path(const std::filesystem::path& model) {
  const std::uint64_t fingerprint = container::Container(model).fingerprint();
  return tuning_directory() /
         fmt::format("{:016x}-{}-{}cpus-{}G.json", fingerprint, kernels::isa_name(kernels::supported_isas().back()),
                     io::allowed_cpus().size(), divide_up(io::memory_status().physical_bytes, gib));
}

FileKind tuning_kind() {
  // Not parsed, so that one spoilt by editing is replaced too.
  return {"a tuning file", [](std::string_view start) { return start.find("\"settings\"") != std::string_view::npos; }};
}

Tuning read_tuning(const std::filesystem::path& file) {
  const Json json = read_json_file(file, mib);
  if (!json.contains("version") || json["version"] != tuning_version || !json.value("settings", Json()).is_object()) {
    fail(ErrorCode::bad_file, "{} is not a tuning file of version {}", file.string(), tuning_version);
  }
  Tuning tuning;
  for (const auto& [name, value] : json["settings"].items()) {
    const auto knob = std::ranges::find(knobs, name, &Knob::name);
    if (knob == knobs.end()) fail(ErrorCode::bad_file, "{}: there is no setting {}", file.string(), Json(name).dump());
    if (!value.is_number_unsigned() || value < knob->least || value > knob->most) {
      fail(ErrorCode::bad_file, "{}: {} must be a whole number from {} to {}", file.string(), name, knob->least,
           knob->most);
    }
    tuning[name] = value;
  }
  return tuning;
}

void write_tuning(const std::filesystem::path& file, const Tuning& tuning, const std::filesystem::path& model) {
  const Json json{{"version", tuning_version}, {"model", model.string()}, {"settings", tuning}};
  OutputFile output(file, tuning_kind());
  output.write(json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  output.commit();
}

}  // namespace waste::measure
