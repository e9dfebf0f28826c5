#include "grammar/matcher.hpp"

#include <xgrammar/matcher.h>

#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "grammar/rules.hpp"
#include "support/fail.hpp"

namespace waste::grammar {
namespace {

xgrammar::TokenizerInfo tokens_for_xgrammar(const text::Vocabulary& vocabulary, std::size_t vocab) {
  std::vector<std::string> tokens(vocab);
  for (std::size_t id = 0; id < vocab; ++id) {
    const auto token = static_cast<Token>(id);
    // An empty one is never allowed.
    if (vocabulary.is_control(token) || vocabulary.bytes(token).find(mark_begins) == std::string_view::npos) {
      tokens[id] = marked(token, vocabulary);
    }
  }
  return {tokens, xgrammar::VocabType::RAW, static_cast<int>(vocab), std::vector<std::int32_t>()};
}

/// On one thread, with each mask left until it is needed: a model that keeps to a grammar needs none.
xgrammar::CompiledGrammar compile_lazily(const xgrammar::TokenizerInfo& tokens, const std::string& ebnf) try {
  return xgrammar::GrammarCompiler(tokens, 1, false, -1, true).CompileGrammar(ebnf);
} catch (const std::runtime_error& error) {
  fail(ErrorCode::invalid_argument, "the schema cannot be enforced: {}", error.what());
}

xgrammar::GrammarMatcher start_of(const xgrammar::CompiledGrammar& grammar) { return {grammar, std::nullopt, true}; }

}  // namespace

struct Compiler::Cache {
  std::mutex mutex;
  std::optional<xgrammar::TokenizerInfo> tokens;
  std::string ebnf;
  std::optional<xgrammar::CompiledGrammar> grammar;
};

Compiler::Compiler(text::Vocabulary vocabulary)
    : vocabulary_(std::move(vocabulary)), cache_(std::make_unique<Cache>()) {}
Compiler::~Compiler() = default;

struct Matcher::State {
  xgrammar::GrammarMatcher matcher;
  std::vector<std::uint32_t> allowed;
};

Matcher::Matcher(const Compiler& compiler, std::size_t vocab, const std::string& ebnf) {
  Compiler::Cache& cache = *compiler.cache_;
  const std::lock_guard lock(cache.mutex);
  if (!cache.tokens) cache.tokens = tokens_for_xgrammar(compiler.vocabulary(), vocab);
  if (!cache.grammar || cache.ebnf != ebnf) {
    cache.grammar.reset();
    cache.ebnf = ebnf;
    cache.grammar = compile_lazily(*cache.tokens, ebnf);
  }
  state_ = std::make_unique<State>(State{start_of(*cache.grammar), {}});
  state_->allowed.resize(xgrammar::GetBitmaskSize(static_cast<int>(vocab)));
}

Matcher::~Matcher() = default;

bool Matcher::accept(Token token) { return state_->matcher.AcceptToken(token); }
bool Matcher::accept(const std::string& text) { return text.empty() || state_->matcher.AcceptString(text); }
bool Matcher::is_whole() const { return state_->matcher.IsCompleted(); }
std::string Matcher::forced_text() { return state_->matcher.FindJumpForwardString(); }

std::span<std::uint32_t> Matcher::allowed_tokens() {
  auto words = static_cast<std::int64_t>(state_->allowed.size());
  DLTensor tensor{state_->allowed.data(), {kDLCPU, 0}, 1, xgrammar::GetBitmaskDLType(), &words, nullptr, 0};
  state_->matcher.FillNextTokenBitmask(&tensor);
  return state_->allowed;
}

bool can_begin(const std::string& ebnf, const std::string& text) {
  return start_of(compile_lazily(xgrammar::TokenizerInfo(std::vector<std::string>()), ebnf)).AcceptString(text);
}

}  // namespace waste::grammar
