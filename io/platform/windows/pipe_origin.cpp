#ifdef _WIN32

#include "io/pipe_origin.hpp"

namespace waste::io {

bool parent_shares_input() { return true; }

bool caller_writes_input() { return false; }

}  // namespace waste::io

#endif
