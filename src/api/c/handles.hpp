#pragma once
// What the C API's handles hold, and where its exceptions end.

#include <algorithm>
#include <cstring>
#include <new>
#include <span>
#include <stop_token>
#include <string_view>

#include "api/c/arguments.hpp"
#include "waste/engine.hpp"
#include "waste/waste.h"

struct waste_engine {
  waste::Engine engine;
};

struct waste_session {
  waste::Engine engine;
  waste::Session session;
};

struct waste_conversation {
  waste::Conversation conversation;
};

struct waste_stop {
  std::stop_source source;
};

namespace waste::c_api {

struct BufferTooSmall {};

/// waste_error cannot grow, so the field follows the message's terminator.
inline waste_status failed(waste_status status, std::string_view message, waste_error* error,
                           std::string_view field = {}) noexcept {
  if (error == nullptr) return status;
  const std::span<char> room(error->message);
  copy_text(message, room.first(room.size() - std::min(field.empty() ? 0 : field.size() + 1, room.size() / 4)));
  const std::span<char> rest = room.subspan(std::strlen(error->message) + 1);
  if (!rest.empty()) copy_text(field, rest);
  return status;
}

template <class Body>
waste_status guarded(waste_error* error, const Body& body) noexcept {
  try {
    body();
    return WASTE_OK;
  } catch (const Error& thrown) {
    return failed(static_cast<waste_status>(thrown.code()), thrown.what(), error, thrown.field());
  } catch (const BufferTooSmall&) {
    return failed(WASTE_BUFFER_TOO_SMALL, "the buffer is too small for the result", error);
  } catch (const std::bad_alloc&) {
    return failed(WASTE_OUT_OF_MEMORY, "out of memory", error);
  } catch (const std::exception& thrown) {
    return failed(WASTE_INTERNAL, thrown.what(), error);
  } catch (...) {
    return failed(WASTE_INTERNAL, "an exception of unknown type", error);
  }
}

inline std::stop_token token_of(const waste_stop* stop) {
  return stop == nullptr ? std::stop_token() : stop->source.get_token();
}

}  // namespace waste::c_api
