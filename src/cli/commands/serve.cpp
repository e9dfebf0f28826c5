#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "cli/commands/command.hpp"
#include "cli/commands/version.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/flags/sampling_flags.hpp"
#include "cli/inference/engine_run.hpp"
#include "cli/terminal/interrupt.hpp"
#include "io/system.hpp"
#include "server/service.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::cli {
namespace {

std::string default_model_id(const std::filesystem::path& model) {
  const auto path = std::filesystem::absolute(model / "").lexically_normal().parent_path();
  return (path.extension() == ".waste" ? path.stem() : path.filename()).string();
}

class ServeCommand final : public Command {
  void declare(Flags& flags) override {
    flags_ = &flags;
    engine_.options.snapshots = true;
    engine_.options.sessions = service_.parallel;
    engine_.declare(flags);
    flags.group("Memory");
    flags.add_count("--ctx", "Context positions; 0 is the default", engine_.options.context);

    flags.group("Server");
    flags.add_text("--host", "HOST", "The address to listen on (default 127.0.0.1)", host_);
    flags.add_count("--port", "The port; 0 takes a free one", port_, 0, 65535);
    flags.add_text("--model-id", "NAME", "The name reported (default: the directory's, less .waste)", model_id_);
    declare_access(flags);
    declare_limits(flags);
    flags.add("--no-thinking", "", "Think only when a request asks",
              [this](const std::string&) { service_.thinking = false; });
    flags.add_switch("--vision", "Accept images", service_.vision);
    flags.add_switch("--allow-local-images", "Also accept them as paths of this machine's files; implies --vision",
                     service_.local_images);
    flags.add_switch("--plan", "Print the memory plan and exit", plan_only_);
    flags.group("Generation");
    declare_sampling(flags, service_.defaults);
    flags.group("Options");
  }

  void declare_access(Flags& flags) {
    server::AccessPolicy& access = service_.access;
    // A header cannot carry white space at its ends, and a key read from a file often has some.
    const Setter set_key = [&access](const std::string& key) { access.api_key = trim(key); };
    flags.add("--api-key", "KEY", "Require this key of clients", set_key);
    flags.add_switch("--no-api-key", "Serve anyone who can reach a --host other than loopback", keyless_);
    flags.add("--cors", "ORIGIN", "Let web pages of this origin, or * for any, call the server; repeatable",
              [&access](const std::string& text) {
                const std::string origin(trim(text, "/"));
                const std::size_t scheme_end = origin.find("://");
                const bool valid =
                    scheme_end != origin.npos && origin.find_first_of("/,*", scheme_end + 3) == origin.npos;
                if (!valid && origin != "*" && origin != "null")
                  throw UsageError("expected an origin such as http://localhost:3000, or *");
                access.origins.push_back(origin);
              });
    flags.add("--allow-host", "NAME", "Answer to this name too, as behind a proxy; repeatable",
              [&access](const std::string& name) {
                if (name.empty() || name.find_first_of("/,*") != name.npos) throw UsageError("expected one host name");
                access.hosts.push_back(name);
              });
  }

  void declare_limits(Flags& flags) {
    constexpr std::size_t most_requests = 1024;
    flags.add_count("--parallel", "Requests that run at once", engine_.options.sessions, 1, max_sessions);
    flags.add_count("--max-waiting", "Requests that may wait; more get 429", service_.max_waiting, 0, most_requests);
    flags.add("--max-body", "SIZE", "Largest request; more gets 413 (default 64M, or 1/256 of the budget if less)",
              [this](const std::string& text) {
                service_.max_body_bytes = parse_bytes(text);
                if (service_.max_body_bytes < kib || service_.max_body_bytes > gib)
                  throw UsageError("expected 1K to 1G");
              });
    flags.add_count("--max-tokens", "Longest reply to a request that sets no limit (default: the context's rest)",
                    service_.defaults.max_tokens, 1);
  }

  void run(Console& console) override {
    if (std::error_code ignored; !std::filesystem::is_directory(engine_.model, ignored)) {
      throw UsageError(fmt::format("{} is not a container directory", engine_.model.string()));
    }
    complete_options(console);
    if (service_.vision) check_vision(engine_.model);
    set_aside_server_memory();
    if (plan_only_) return print_server_plan(console);

    server::HttpServer http(host_, static_cast<std::uint16_t>(port_));  // first, so that a taken port fails at once
    settle_access(http);
    io::bound_allocator_slack();
    const Interrupt interrupt;
    with_engine(engine_, console, interrupt.token(),
                [&](const Engine& engine) { serve(engine, http, interrupt, console); });
  }

  void complete_options(Console& console) {
    if (model_id_.empty()) model_id_ = default_model_id(engine_.model);
    service_.engine_name = version_line();
    service_.parallel = engine_.options.sessions;
    service_.vision = service_.vision || service_.local_images;
    service_.on_failure = [&console](std::string_view message) { console.error(message); };
    service_.on_request = [&console](std::string_view line) { console.report(line); };
    service_.show_prompt = [&console] { return console.progress("prompt", Console::Unit::items); };
  }

  void settle_access(const server::HttpServer& http) {
    server::AccessPolicy& access = service_.access;
    if (keyless_ && !access.api_key.empty()) throw UsageError("--no-api-key cannot go with --api-key or WASTE_API_KEY");
    if (http.is_loopback()) return access.hosts.push_back(host_);
    if (access.api_key.empty() && !keyless_) {
      throw UsageError(
          fmt::format("anyone who can reach {} could use the model; set --api-key or WASTE_API_KEY to a key that is "
                      "not empty, or give --no-api-key",
                      http.url()));
    }
    access.any_host = true;
  }

  /// The budget is the whole process's, whether given or automatic.
  void set_aside_server_memory() {
    EngineOptions& options = engine_.options;
    const MemoryPlan alone = plan(engine_.model, engine_.planned());
    const std::uint64_t ceiling = options.budget_bytes > 0 ? options.budget_bytes : alone.usable_ram_bytes / 4 * 3;
    if (ceiling > 0 && !flags_->given("--max-body")) {
      service_.max_body_bytes = std::clamp(ceiling / 256, mib, service_.max_body_bytes);
    }
    options.host_bytes = service_.request_memory_bytes();
    const std::uint64_t floor = alone.floor_bytes + options.host_bytes;
    if (options.budget_bytes > 0 && options.budget_bytes < floor) {
      fail(ErrorCode::out_of_memory,
           "a budget of {} is below this server's floor of {}; raise --budget or lower --parallel, --ctx or --max-body",
           format_size(options.budget_bytes), format_size(floor));
    }
  }

  void print_server_plan(Console& console) const {
    const MemoryPlan memory = plan(engine_.model, engine_.resolve(console));
    for (const auto& [name, bytes] : {std::pair{"budget", memory.budget_bytes},
                                      {"  floor", memory.floor_bytes},
                                      {"  requests", engine_.options.host_bytes},
                                      {"  trunk", memory.trunk_bytes - memory.streamed_trunk_bytes},
                                      {"  sessions", memory.state_bytes},
                                      {"  snapshots", memory.snapshot_bytes},
                                      {"  scratch", memory.scratch_bytes - engine_.options.host_bytes},
                                      {"  expert cache", memory.expert_cache_bytes}}) {
      console.print(fmt::format("{:<16}{:>11}\n", name, format_size(bytes)));
    }
  }

  void serve(const Engine& engine, server::HttpServer& http, const Interrupt& interrupt, Console& console) const {
    engine.check(service_.defaults);
    server::OneModel model(std::make_shared<server::ServedModel>(engine, model_id_, service_.parallel));
    try {
      engine.tokenizer().chat_format();
    } catch (const Error& error) {
      console.note(fmt::format("only /v1/completions will work: {}", error.what()));
    }
    server::Service service(model, service_);
    const std::stop_callback on_signal(interrupt.token(), [&] {
      if (Interrupt::caught() == SIGINT) return service.cancel_all();
      console.note("finishing the requests in flight; a second signal ends them");
    });
    console.note(fmt::format("serving {} at {}", model_id_, http.url()));
    constexpr std::size_t spare_connections = 192;  // idle ones, and those of /health and /metrics
    http.run([&](server::Exchange& exchange) { service.handle(exchange); },
             service_.parallel + service_.max_waiting + spare_connections, interrupt.token());
  }

  const Flags* flags_ = nullptr;
  EngineFlags engine_;
  server::ServiceOptions service_;
  std::string model_id_;
  std::string host_ = "127.0.0.1";
  std::size_t port_ = 8000;
  bool keyless_ = false;
  bool plan_only_ = false;
};

}  // namespace

CommandEntry serve_command() {
  return command_entry<ServeCommand>("serve", "Answer OpenAI and Anthropic clients over HTTP");
}

}  // namespace waste::cli
