#pragma once

#include <chrono>
#include <string>

#include "cli/flags/engine_flags.hpp"
#include "server/service.hpp"

namespace waste::cli {

/// The flags of `serve`. A server of the store declares them again for each model that it opens.
class ServeFlags {
 public:
  EngineFlags engine;
  server::ModelSettings model;
  server::ServiceOptions service;
  server::KeepAlive keep_alive = std::chrono::minutes(15);
  std::string host = "127.0.0.1";
  std::size_t port = 8000;
  bool keyless = false;
  bool plan_only = false;

  void declare(Flags& flags);

 private:
  void declare_access(Flags& flags);
  void declare_limits(Flags& flags);
};

}  // namespace waste::cli
