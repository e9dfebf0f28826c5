#include "cli/flags/serve_flags.hpp"

#include "cli/flags/sampling_flags.hpp"
#include "support/strings.hpp"

namespace waste::cli {

void ServeFlags::declare(Flags& flags) {
  engine.options.snapshots = true;
  engine.options.sessions = service.parallel;
  engine.declare(flags);
  flags.make_operands_optional();
  flags.group("Memory");
  flags.add_count("--ctx", "Context positions; 0 is the default", engine.options.context);

  flags.group("Server");
  flags.add_text("--host", "HOST", "The address to listen on (default 127.0.0.1)", host);
  flags.add_count("--port", "The port; 0 takes a free one", port, 0, 65535);
  flags.add_text("--model-id", "NAME", "The name reported (default: the directory's, less .waste)", model.id);
  flags.add("--keep-alive", "TIME",
            "With no MODEL, unload a model that has been idle so long; -1 is never (default 15m)",
            [this](const std::string& text) {
              const auto time = server::parse_keep_alive(text);
              if (!time) throw UsageError("expected seconds, or a time such as 90s, 15m or 1h30m");
              keep_alive = *time;
            });
  declare_access(flags);
  declare_limits(flags);
  flags.add("--no-thinking", "", "Think only when a request asks",
            [this](const std::string&) { model.thinking = false; });
  flags.add_switch("--vision", "Accept images", model.vision);
  flags.add_switch("--allow-local-images", "Also accept them as paths of this machine's files; implies --vision",
                   service.local_images);
  flags.group("Generation");
  declare_sampling(flags, model.defaults);
  flags.group("Options");
  flags.add_switch("--plan", "Print the memory plan and exit", plan_only);
}

void ServeFlags::declare_access(Flags& flags) {
  server::AccessPolicy& access = service.access;
  // A header cannot carry white space at its ends, and a key read from a file often has some.
  const Setter set_key = [&access](const std::string& key) { access.api_key = trim(key); };
  flags.add("--api-key", "KEY", "Require this key of clients", set_key);
  flags.add_switch("--no-api-key", "Serve anyone who can reach a --host other than loopback", keyless);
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

void ServeFlags::declare_limits(Flags& flags) {
  constexpr std::size_t most_requests = 1024;
  flags.add_count("--parallel", "Requests that run at once", engine.options.sessions, 1, max_sessions);
  flags.add_count("--max-waiting", "Requests that may wait; more get 429", service.max_waiting, 0, most_requests);
  flags.add("--max-body", "SIZE", "Largest request; more gets 413 (default 64M, or 1/256 of the budget if less)",
            [this](const std::string& text) {
              service.max_body_bytes = parse_bytes(text);
              if (service.max_body_bytes < kib || service.max_body_bytes > gib) throw UsageError("expected 1K to 1G");
            });
  flags.add_count("--max-tokens", "Longest reply to a request that sets no limit (default: the context's rest)",
                  model.defaults.max_tokens, 1);
}

}  // namespace waste::cli
