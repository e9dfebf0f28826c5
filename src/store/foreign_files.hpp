#pragma once
// What people bring from other engines in place of a container or a checkpoint, and what to tell them.

#include <string>

namespace waste::checkpoint {
class Source;
}

namespace waste::store {

/// Throws, with the command that works, if `operand` is a GGUF file, a directory of them, the address or the hub name
/// of one, or a checkpoint's weights without their directory.
void refuse_foreign_model(const std::string& operand);

/// Throws unless the repository has a config.json.
void require_checkpoint(const checkpoint::Source& source);

}  // namespace waste::store
