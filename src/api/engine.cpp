// The public Engine and Session: thin, and the place where internal exceptions become Error.

#include "waste/engine.hpp"

#include "api/reply.hpp"
#include "chat/validation.hpp"
#include "engine/errors.hpp"
#include "engine/session/generation.hpp"
#include "engine/tokenizer_parts.hpp"
#include "support/context_advice.hpp"

namespace waste {

using engine::translating_errors;

namespace {

const TokenizerParts& tokenizer_of(const engine::Core& core) {
  if (core.tokenizer() == nullptr) {
    fail(ErrorCode::unsupported, "this container has no tokenizer, so it takes token ids only");
  }
  return *core.tokenizer();
}

}  // namespace

struct Engine::Impl : engine::Core {
  Impl(const std::filesystem::path& model, const EngineOptions& given, const std::stop_token& stop)
      : Core(model, given, stop) {
    face.parts_ = tokenizer();
  }

  Tokenizer face;
};

struct Session::Impl : engine::Sequence {
  using Sequence::Sequence;
};

const char* version() { return WASTE_VERSION; }

ModelInfo describe(const std::filesystem::path& model) {
  return translating_errors([&] { return engine::Description(model).info(); });
}

MemoryPlan plan(const std::filesystem::path& model, const EngineOptions& options) {
  return translating_errors([&] {
    engine::Description description(model);
    const engine::OptionalTower tower(description, options);
    return MemoryPlan(engine::Allocation(description, tower.if_present(), options, io::memory_status()).plan());
  });
}

void check_budget(const MemoryPlan& memory) { engine::require_floor(memory); }

void check_vision(const std::filesystem::path& model) {
  translating_errors([&] {
    const engine::Description description(model);
    if (!description.info().has_vision) {
      fail(ErrorCode::unsupported, "{} has no vision tower, so it cannot take images", model.string());
    }
    engine::OptionalTower(description, {}).require();
  });
}

Engine::Engine(const std::filesystem::path& model, const EngineOptions& options, const std::stop_token& stop)
    : impl_(translating_errors([&] { return std::make_shared<Impl>(model, options, stop); })) {}

const ModelInfo& Engine::info() const { return impl_->info(); }
const MemoryPlan& Engine::plan() const { return impl_->plan(); }
Stats Engine::stats() const {
  return translating_errors([&] { return impl_->stats(); });
}
bool Engine::has_tokenizer() const { return impl_->tokenizer() != nullptr; }

const Tokenizer& Engine::tokenizer() const {
  tokenizer_of(*impl_);
  return impl_->face;
}

std::size_t Engine::positions(const Prompt& prompt) const {
  return translating_errors([&] { return engine::lay_out_prompt(*impl_, prompt).keys.size(); });
}

void Engine::check(const GenerateOptions& options) const {
  translating_errors([&] { api::check_options(*impl_, options); });
}

std::filesystem::path Engine::save_usage() const {
  return translating_errors([&] { return impl_->save_usage(); });
}

Session::Session(const Engine& engine)
    : impl_(translating_errors([&] { return std::make_unique<Impl>(engine.impl_); })) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Reply Session::reply(const Conversation& conversation, const GenerateOptions& options,
                     const std::function<void(const ReplyEvent&)>& on_event, const std::stop_token& stop) {
  if (conversation.messages.empty()) chat::refuse("messages", "is empty");
  if (!conversation.wants_reply) chat::refuse("wants_reply", "is false");
  const engine::Core& core = impl_->core();
  const std::size_t context = core.plan().context;
  const Prompt prompt = with_context_advice(context, core.info().trained_context, [&] {
    return translating_errors([&] { return tokenizer_of(core).usable_format().prompt(conversation, context); });
  });
  return reply_to(prompt, options, on_event, stop);
}

Reply Session::reply_to(const Prompt& prompt, const GenerateOptions& options,
                        const std::function<void(const ReplyEvent&)>& on_event, const std::stop_token& stop) {
  const text::Vocabulary& vocabulary = tokenizer_of(impl_->core()).vocabulary;
  return translating_errors([&] { return api::reply(*impl_, vocabulary, prompt, options, on_event, stop); });
}

std::size_t Session::prefill(const Prompt& prompt, const PrefillOptions& options, const std::stop_token& stop) {
  return translating_errors([&] { return impl_->prefill(prompt, options, stop); });
}

Reply Session::generate(const GenerateOptions& options, const std::function<void(const Piece&)>& on_piece,
                        const std::stop_token& stop) {
  return translating_errors([&] { return api::generate(*impl_, options, on_piece, stop); });
}

const Prompt& Session::content() const { return impl_->content(); }

std::span<const float> Session::logits(const std::stop_token& stop) {
  return translating_errors([&] { return impl_->logits(stop); });
}

void Session::save(const std::filesystem::path& file, std::string_view note) const {
  translating_errors([&] { impl_->save(file, note); });
}

std::string Session::load(const std::filesystem::path& file) {
  return translating_errors([&] { return impl_->load(file); });
}

}  // namespace waste
