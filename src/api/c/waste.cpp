#include "waste/waste.h"

#include <cstring>
#include <stop_token>

#include "api/c/arguments.hpp"
#include "api/c/handles.hpp"
#include "api/c/structs.hpp"
#include "waste/engine.hpp"

namespace {

using waste::c_api::array;
using waste::c_api::BufferTooSmall;
using waste::c_api::caller_size;
using waste::c_api::from_c;
using waste::c_api::guarded;
using waste::c_api::required;
using waste::c_api::to_c;
using waste::c_api::token_of;
using waste::c_api::write_sized;

static_assert(static_cast<int>(waste::ErrorCode::invalid_argument) == WASTE_INVALID_ARGUMENT &&
              static_cast<int>(waste::ErrorCode::busy) == WASTE_BUSY);
static_assert(static_cast<int>(waste::StopReason::cancelled) == WASTE_STOP_CANCELLED);

template <class Result, class Element>
void copy_result(const Result& result, Element* out, std::size_t capacity, std::size_t* count) {
  *required(count, "the result's size") = result.size();
  if (result.size() > capacity) throw BufferTooSmall();
  std::ranges::copy(result, array(out, capacity, "the buffer").begin());
}

}  // namespace

const char* waste_version(void) { return waste::version(); }

const char* waste_error_field(const waste_error* error) {
  const std::size_t start = error == nullptr ? sizeof error->message : std::strlen(error->message) + 1;
  return start < sizeof error->message ? error->message + start : "";
}

void waste_engine_options_init(waste_engine_options* options, size_t size) {
  if (options != nullptr) write_sized(waste::c_api::default_engine_options(), options, size);
}

void waste_generate_options_init(waste_generate_options* options, size_t size) {
  if (options != nullptr) write_sized(waste::c_api::default_generate_options(), options, size);
}

waste_stop* waste_stop_create(void) {
  waste_stop* stop = nullptr;
  guarded(nullptr, [&] { stop = new waste_stop; });
  return stop;
}

void waste_stop_request(waste_stop* stop) {
  if (stop != nullptr) stop->source.request_stop();
}

void waste_stop_destroy(waste_stop* stop) { delete stop; }

waste_status waste_describe(const char* model, waste_model_info* info, waste_error* error) {
  return guarded(error, [&] {
    const std::size_t size = caller_size(info, "waste_model_info");
    write_sized(to_c(waste::describe(required(model, "model"))), info, size);
  });
}

waste_status waste_plan(const char* model, const waste_engine_options* options, waste_memory_plan* plan,
                        waste_error* error) {
  return guarded(error, [&] {
    const std::size_t size = caller_size(plan, "waste_memory_plan");
    write_sized(to_c(waste::plan(required(model, "model"), from_c(options))), plan, size);
  });
}

waste_status waste_engine_open(const char* model, const waste_engine_options* options, const waste_stop* stop,
                               waste_engine** engine, waste_error* error) {
  return guarded(error, [&] {
    *required(engine, "engine") = nullptr;
    *engine = new waste_engine{waste::Engine(required(model, "model"), from_c(options), token_of(stop))};
  });
}

void waste_engine_close(waste_engine* engine) { delete engine; }

waste_status waste_engine_stats(const waste_engine* engine, waste_stats* stats, waste_error* error) {
  return guarded(error, [&] {
    write_sized(to_c(required(engine, "engine")->engine.stats()), stats, caller_size(stats, "waste_stats"));
  });
}

int waste_engine_has_chat_format(const waste_engine* engine) {
  bool has_format = false;
  guarded(nullptr, [&] { has_format = required(engine, "engine")->engine.tokenizer().has_chat_format(); });
  return has_format ? 1 : 0;
}

waste_status waste_engine_chat_format(const waste_engine* engine, waste_chat_format* format, waste_error* error) {
  return guarded(error, [&] {
    const std::size_t size = caller_size(format, "waste_chat_format");
    write_sized(to_c(required(engine, "engine")->engine.tokenizer().chat_format()), format, size);
  });
}

waste_status waste_engine_plan(const waste_engine* engine, waste_memory_plan* plan, waste_error* error) {
  return guarded(error, [&] {
    write_sized(to_c(required(engine, "engine")->engine.plan()), plan, caller_size(plan, "waste_memory_plan"));
  });
}

waste_status waste_tokenize(const waste_engine* engine, const char* text, size_t text_bytes, int markup,
                            int32_t* tokens, size_t capacity, size_t* count, waste_error* error) {
  return guarded(error, [&] {
    const waste::Tokenizer& tokenizer = required(engine, "engine")->engine.tokenizer();
    const std::string_view view(array(text, text_bytes, "text").data(), text_bytes);
    copy_result(markup != 0 ? tokenizer.encode_markup(view) : tokenizer.encode(view), tokens, capacity, count);
  });
}

waste_status waste_detokenize(const waste_engine* engine, const int32_t* tokens, size_t count, char* text,
                              size_t capacity, size_t* text_bytes, waste_error* error) {
  return guarded(error, [&] {
    const waste::Tokenizer& tokenizer = required(engine, "engine")->engine.tokenizer();
    copy_result(tokenizer.decode(array(tokens, count, "tokens")), text, capacity, text_bytes);
  });
}

waste_status waste_start_tokens(const waste_engine* engine, int32_t* tokens, size_t capacity, size_t* count,
                                waste_error* error) {
  return guarded(error, [&] {
    copy_result(required(engine, "engine")->engine.tokenizer().start_tokens(), tokens, capacity, count);
  });
}

waste_status waste_session_create(const waste_engine* engine, waste_session** session, waste_error* error) {
  return guarded(error, [&] {
    *required(session, "session") = nullptr;
    const waste::Engine& open = required(engine, "engine")->engine;
    *session = new waste_session{open, waste::Session(open)};
  });
}

void waste_session_destroy(waste_session* session) { delete session; }

waste_status waste_session_prefill(waste_session* session, const int32_t* tokens, size_t count, const waste_stop* stop,
                                   waste_error* error) {
  return guarded(error, [&] {
    const auto prompt = array(tokens, count, "tokens");
    required(session, "session")->session.prefill({.tokens = {prompt.begin(), prompt.end()}}, {}, token_of(stop));
  });
}

waste_status waste_session_prefill_chat(waste_session* session, const waste_message* messages, size_t count,
                                        const waste_stop* stop, waste_error* error) {
  return guarded(error, [&] {
    const waste::Tokenizer& tokenizer = required(session, "session")->engine.tokenizer();
    std::vector<waste::Message> conversation;
    for (const waste_message& message : array(messages, count, "messages")) {
      conversation.push_back(from_c(message, conversation.size()));
    }
    session->session.prefill(tokenizer.chat_prompt(conversation), {}, token_of(stop));
  });
}

waste_status waste_session_generate(waste_session* session, const waste_generate_options* options,
                                    waste_piece_callback on_piece, void* user, const waste_stop* stop,
                                    waste_stop_reason* reason, waste_error* error) {
  return guarded(error, [&] {
    waste::GenerateOptions settings = from_c(options);
    // Only a chat prompt has boundaries, and they survive a cancellation, saving and loading.
    if (!required(session, "session")->session.content().boundaries.empty()) {
      const std::vector<waste::Token> turn_ends = session->engine.tokenizer().chat_stop_tokens();
      settings.stop_tokens.insert(settings.stop_tokens.end(), turn_ends.begin(), turn_ends.end());
    }

    std::stop_source ending;
    const std::stop_callback forward_stop(token_of(stop), [&] { ending.request_stop(); });
    const auto deliver = [&](const waste::Piece& piece) {
      const char* text = piece.text.empty() ? "" : piece.text.data();
      if (on_piece != nullptr && on_piece(user, piece.token, text, piece.text.size()) != 0) ending.request_stop();
    };
    const waste::Reply reply = session->session.generate(settings, deliver, ending.get_token());
    if (reason != nullptr) *reason = static_cast<waste_stop_reason>(reply.reason);
  });
}

waste_status waste_session_logits(waste_session* session, const float** logits, size_t* count, const waste_stop* stop,
                                  waste_error* error) {
  return guarded(error, [&] {
    const std::span<const float> values = required(session, "session")->session.logits(token_of(stop));
    *required(logits, "logits") = values.data();
    *required(count, "count") = values.size();
  });
}

waste_status waste_session_save(const waste_session* session, const char* file, waste_error* error) {
  return guarded(error, [&] { required(session, "session")->session.save(required(file, "file")); });
}

waste_status waste_session_load(waste_session* session, const char* file, waste_error* error) {
  return guarded(error, [&] { required(session, "session")->session.load(required(file, "file")); });
}
