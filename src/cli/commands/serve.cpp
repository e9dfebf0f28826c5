#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "cli/commands/command.hpp"
#include "cli/commands/version.hpp"
#include "cli/flags/serve_flags.hpp"
#include "cli/flags/user_settings.hpp"
#include "cli/inference/engine_run.hpp"
#include "cli/terminal/interrupt.hpp"
#include "io/system.hpp"
#include "server/store_models.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

std::string default_model_id(const std::filesystem::path& model) {
  const auto path = std::filesystem::absolute(model / "").lexically_normal().parent_path();
  return (path.extension() == ".waste" ? path.stem() : path.filename()).string();
}

/// The budget is the whole process's, whether given or automatic.
void set_aside_server_memory(EngineFlags& engine, const server::ServiceOptions& service) {
  EngineOptions& options = engine.options;
  const std::uint64_t floor = plan(engine.model, engine.planned()).floor_bytes + service.request_memory_bytes();
  options.host_bytes = service.request_memory_bytes();
  if (options.budget_bytes > 0 && options.budget_bytes < floor) {
    fail(ErrorCode::out_of_memory,
         "a budget of {} is below this server's floor of {}; raise --budget or lower --parallel, --ctx or --max-body",
         format_size(options.budget_bytes), format_size(floor));
  }
}

std::unique_ptr<server::ServedModel> served_model(const Engine& engine, const EngineOptions& options,
                                                  const ServeFlags& flags, Console& console) {
  server::ModelSettings settings = flags.model;
  settings.sessions = options.sessions;
  settings.pipeline = options.pipeline;
  settings.vision = settings.vision || flags.service.local_images;
  auto model = std::make_unique<server::ServedModel>(engine, std::move(settings));
  try {
    engine.tokenizer().chat_format();
  } catch (const Error& error) {
    console.note(fmt::format("only /v1/completions will work: {}", error.what()));
  }
  return model;
}

class ServeCommand final : public Command {
  void declare(Flags& flags) override {
    flags_ = &flags;
    given_.declare(flags);
  }

  void run(Console& console) override {
    const bool serves_store = flags_->operands().front().values.empty();
    complete_options(console);
    serves_store ? check_store_flags() : prepare_model();
    if (given_.plan_only) return print_server_plan(console);

    server::HttpServer http(given_.host,
                            static_cast<std::uint16_t>(given_.port));  // first, so that a taken port fails at once
    settle_access(http);
    io::bound_allocator_slack();
    const Interrupt interrupt;
    if (serves_store) return serve_store(http, interrupt, console);
    with_engine(given_.engine, console, interrupt.token(), [&](const Engine& engine) {
      Console unheard;  // with_engine() has said what there is to say of the options
      unheard.silence();
      server::OneModel model(served_model(engine, given_.engine.resolve(unheard), given_, console));
      serve(model, given_.model.id, http, interrupt, console);
    });
  }

  void complete_options(Console& console) {
    server::ServiceOptions& service = given_.service;
    service.engine_name = version_line();
    service.parallel = given_.engine.options.sessions;
    service.on_failure = [&console](std::string_view message) { console.error(message); };
    service.on_request = [&console](std::string_view line) { console.report(line); };
    service.show_prompt = [&console] { return console.progress("prompt", Console::Unit::items); };

    const std::uint64_t budget = given_.engine.options.budget_bytes;
    const std::uint64_t ceiling = budget > 0 ? budget : io::memory_status().usable_bytes / 4 * 3;
    if (ceiling > 0 && !flags_->given("--max-body")) {
      service.max_body_bytes = std::clamp(ceiling / 256, mib, service.max_body_bytes);
    }
  }

  void check_store_flags() const {
    for (const char* name : {"--plan", "--model-id", "--mirror", "--usage", "--stats-json", "--trace"}) {
      if (flags_->typed(name)) throw UsageError(fmt::format("{} is for one model; give a MODEL", name));
    }
  }

  void prepare_model() {
    const std::filesystem::path& path = given_.engine.model;
    if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) {
      throw UsageError(fmt::format("{} is not a container directory", path.string()));
    }
    if (flags_->typed("--keep-alive")) throw UsageError("--keep-alive is for serving the store; a MODEL stays loaded");
    if (given_.model.id.empty()) given_.model.id = default_model_id(path);
    given_.model.modified = std::chrono::system_clock::now();
    if (given_.model.vision || given_.service.local_images) check_vision(path);
    set_aside_server_memory(given_.engine, given_.service);
  }

  void settle_access(const server::HttpServer& http) {
    server::AccessPolicy& access = given_.service.access;
    if (given_.keyless && !access.api_key.empty())
      throw UsageError("--no-api-key cannot go with --api-key or WASTE_API_KEY");
    if (http.is_loopback()) return access.hosts.push_back(given_.host);
    if (access.api_key.empty() && !given_.keyless) {
      throw UsageError(
          fmt::format("anyone who can reach {} could use the model; set --api-key or WASTE_API_KEY to a key that is "
                      "not empty, or give --no-api-key",
                      http.url()));
    }
    access.any_host = true;
  }

  void print_server_plan(Console& console) const {
    const MemoryPlan memory = plan(given_.engine.model, given_.engine.resolve(console));
    for (const auto& [name, bytes] : {std::pair{"budget", memory.budget_bytes},
                                      {"  floor", memory.floor_bytes},
                                      {"  requests", given_.engine.options.host_bytes},
                                      {"  trunk", memory.trunk_bytes - memory.streamed_trunk_bytes},
                                      {"  sessions", memory.state_bytes},
                                      {"  snapshots", memory.snapshot_bytes},
                                      {"  scratch", memory.scratch_bytes - given_.engine.options.host_bytes},
                                      {"  expert cache", memory.expert_cache_bytes}}) {
      console.print(fmt::format("{:<16}{:>11}\n", name, format_size(bytes)));
    }
  }

  void serve_store(server::HttpServer& http, const Interrupt& interrupt, Console& console) const {
    const store::Store folder = open_store(*flags_);
    server::StoreModels::Options options;
    options.open = [&](const store::Entry& entry, const std::stop_token& stop) {
      return open_stored(entry, stop, console);
    };
    options.on_note = [&console](std::string_view line) { console.note(line); };
    options.keep_alive = given_.keep_alive;
    server::StoreModels models(folder, std::move(options));
    const std::size_t count = models.list().size();
    if (count == 0) console.note("the store is empty; `waste-pipe models` lists those that `waste-pipe pull` can add");
    serve(models, fmt::format("the {} model{} of {}", count, count == 1 ? "" : "s", folder.directory().string()), http,
          interrupt, console);
  }

  std::unique_ptr<server::ServedModel> open_stored(const store::Entry& entry, const std::stop_token& stop,
                                                   Console& console) const {
    Flags table;
    ServeFlags own;
    own.declare(table);
    apply_for_model(*flags_, entry.path, table, console);
    own.engine.model = entry.path;
    own.model.id = entry.name;
    own.model.modified = entry.modified;
    set_aside_server_memory(own.engine, given_.service);
    const EngineOptions options = own.engine.resolve(console);
    const Engine engine(entry.path, options, stop);
    console.note(fmt::format("loaded {} in a budget of {}, with a context of {}", entry.name,
                             format_size(engine.plan().budget_bytes), engine.plan().context));
    return served_model(engine, options, own, console);
  }

  void serve(server::ModelSource& models, std::string_view what, server::HttpServer& http, const Interrupt& interrupt,
             Console& console) const {
    server::Service service(models, given_.service);
    const std::stop_callback on_signal(interrupt.token(), [&] {
      if (Interrupt::caught() == SIGINT) return service.cancel_all();
      console.note("finishing the requests in flight; a second signal ends them");
    });
    console.note(fmt::format("serving {} at {}", what, http.url()));
    constexpr std::size_t spare_connections = 192;  // idle ones, and those of /health and /metrics
    http.run([&](server::Exchange& exchange) { service.handle(exchange); },
             given_.service.parallel + given_.service.max_waiting + spare_connections, interrupt.token());
  }

  const Flags* flags_ = nullptr;
  ServeFlags given_;
};

}  // namespace

CommandEntry serve_command() {
  return command_entry<ServeCommand>(
      "serve", "Serve a model, or the store, to a browser and to OpenAI, Anthropic and Ollama clients");
}

}  // namespace waste::cli
