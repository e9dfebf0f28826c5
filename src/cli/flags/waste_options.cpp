#include "cli/flags/waste_options.hpp"

#include <fmt/format.h>

#include <array>
#include <string>
#include <utility>

namespace waste::cli {
namespace {

enum class Shapes { nothing, sampling, prompt };

struct WasteFlag {
  const char* name;
  bool takes_value;
  Shapes shapes;
};

constexpr std::array<WasteFlag, 17> waste_flags{{
    {"--budget", true, Shapes::nothing},
    {"--ctx", true, Shapes::nothing},
    {"--threads", true, Shapes::nothing},
    {"--cpus", true, Shapes::nothing},
    {"--json", false, Shapes::nothing},
    {"--learn", false, Shapes::nothing},
    {"--verify", false, Shapes::nothing},
    {"-n", true, Shapes::sampling},
    {"--temp", true, Shapes::sampling},
    {"--top-k", true, Shapes::sampling},
    {"--top-p", true, Shapes::sampling},
    {"--seed", true, Shapes::sampling},
    {"--stop", true, Shapes::sampling},
    {"--raw", false, Shapes::sampling},
    {"--file", true, Shapes::prompt},
    {"--system", true, Shapes::prompt},
    {"--image", true, Shapes::prompt},
}};

void report_ignored(std::string_view command, const WasteFlag& flag, Console& console) {
  // WASTE's server never took these, and every client would get other answers than were meant.
  if (command == "serve" && flag.shapes != Shapes::nothing) {
    throw UsageError("serve takes this from each request; see waste-pipe serve --help");
  }
  const std::string line = fmt::format("{} has no use for {}; ignoring it", command, flag.name);
  flag.shapes == Shapes::prompt ? console.warn(line) : console.note(line);
}

void add_same_as(Flags& flags, std::string variable, const std::string& flag) {
  if (const Flag* found = flags.find(flag)) flags.add_variable({std::move(variable), flag, "As " + flag, found->set});
}

void add_pipeline_variables(Flags& flags) {
  add_same_as(flags, "WASTE_THREADS", "--threads");
  add_same_as(flags, "WASTE_CPUS", "--cpus");
  add_same_as(flags, "WASTE_IO_DEPTH", "--io-depth");
  add_same_as(flags, "WASTE_IO_THREADS", "--io-threads");
  flags.add_variable({"WASTE_DIRECT", "--no-direct-io", "0 is --no-direct-io", [&flags](const std::string& text) {
                        if (text == "0") flags.find("--no-direct-io")->set("");
                      }});
  flags.add_variable({"WASTE_LOOKAHEAD", "--prefetch-width", "As --prefetch-width, but 0 is --prefetch-distance 0",
                      [&flags](const std::string& text) {
                        flags.find("--prefetch-width")->set(text);
                        if (parse_count(text) != 0 || flags.typed("--prefetch-distance")) return;
                        flags.find("--prefetch-distance")->set("0");
                        flags.mark_given("--prefetch-distance");
                      }});
}

void add_loading_variables(Flags& flags, Console& console) {
  flags.add_variable({"WASTE_VERIFY", "--verify", "1 is --verify", [&flags](const std::string& text) {
                        if (text != "0") flags.find("--verify")->set("");
                      }});
  flags.add_variable({"WASTE_MLOCK", "--mlock", "1 or trunk is --mlock", [&flags, &console](const std::string& text) {
                        if (text == "cache") return console.note("only the trunk can be pinned; ignoring WASTE_MLOCK");
                        if (text != "0") flags.find("--mlock")->set("");
                      }});
}

void accept_cache_policies(Flag& cache, Console& console) {
  cache.set = [set_size = cache.set, &console](const std::string& text) {
    if (text != "lfru" && text != "lru") return set_size(text);
    console.note(fmt::format("there is one cache policy; ignoring --cache {}", text));
  };
}

}  // namespace

void add_waste_settings(Flags& flags, Console& console) {
  if (Flag* cache = flags.find("--cache")) accept_cache_policies(*cache, console);
  if (flags.find("--io-depth") != nullptr) add_pipeline_variables(flags);
  if (flags.find("--mlock") != nullptr) add_loading_variables(flags, console);
  add_same_as(flags, "WASTE_API_KEY", "--api-key");
}

void add_ignored_waste_flags(std::string_view command, Flags& flags, Console& console) {
  flags.group("");
  for (const WasteFlag& flag : waste_flags) {
    if (flags.find(flag.name) != nullptr) continue;
    flags.add(flag.name, flag.takes_value ? "VALUE" : "", "",
              [command, &flag, &console](const std::string&) { report_ignored(command, flag, console); });
  }
}

}  // namespace waste::cli
