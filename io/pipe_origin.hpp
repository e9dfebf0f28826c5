#pragma once
// Who else holds the pipe that is standard input. Only Linux tells; elsewhere each answer is the one that loses no
// text.

namespace waste::io {

/// Whether the parent has the same standard input, as the shell of a `while read` loop has.
bool parent_shares_input();

/// Whether the writer is the program that started us, which often leaves the pipe open with nothing to say, rather than
/// an earlier command of a pipeline, which closes it when it is done.
bool caller_writes_input();

}  // namespace waste::io
