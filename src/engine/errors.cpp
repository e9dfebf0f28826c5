#include "engine/errors.hpp"

#include <new>
#include <stdexcept>

#include "pipeline/layer.hpp"
#include "waste/error.hpp"

namespace waste::engine {

void rethrow_as_error() {
  try {
    throw;
  } catch (const pipeline::Cancelled& error) {
    throw Error(ErrorCode::cancelled, error.what());
  } catch (const std::invalid_argument& error) {
    throw Error(ErrorCode::invalid_argument, error.what());
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::out_of_memory, "out of memory: the system refused an allocation; lower the budget");
  }
}

}  // namespace waste::engine
