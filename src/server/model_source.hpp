#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "server/keep_alive.hpp"
#include "server/served_model.hpp"

namespace waste::server {

/// Where requests get their model. Thread-safe.
class ModelSource {
 public:
  virtual ~ModelSource() = default;

  /// Loads nothing.
  virtual std::vector<ModelEntry> list() = 0;
  /// The model that lease() would give, or its 404. Loads nothing.
  virtual ModelEntry find(std::string_view name) = 0;
  /// Loads no weights, but may wait as lease() does.
  virtual ChatFormat chat_format(std::string_view name, const std::function<void()>& keep_waiting) = 0;
  /// The model for a request that asks for `name`, which may be empty. The request keeps it to its end. A source that
  /// makes it wait calls `keep_waiting` many times a second, and passes on what that throws. Throws a 404 if no model
  /// will do.
  virtual std::shared_ptr<ServedModel> lease(std::string_view name, const std::function<void()>& keep_waiting) = 0;
  /// Never waits. Null if none is loaded.
  virtual std::shared_ptr<ServedModel> loaded() = 0;

  /// If that model is loaded, it may now be idle for so long, until a request next leases it.
  virtual void keep(std::string_view /*id*/, KeepAlive /*time*/) {}
  /// Until the loaded model is unloaded, if no request comes.
  virtual KeepAlive time_left() { return for_ever; }
};

/// One model, which answers to any name.
class OneModel final : public ModelSource {
 public:
  explicit OneModel(std::shared_ptr<ServedModel> model) : model_(std::move(model)) {}

  std::vector<ModelEntry> list() override { return {model_->entry()}; }
  ModelEntry find(std::string_view) override { return model_->entry(); }
  ChatFormat chat_format(std::string_view, const std::function<void()>&) override { return model_->chat_format(); }
  std::shared_ptr<ServedModel> lease(std::string_view, const std::function<void()>&) override { return model_; }
  std::shared_ptr<ServedModel> loaded() override { return model_; }

 private:
  std::shared_ptr<ServedModel> model_;
};

}  // namespace waste::server
