// Makes LLVM and LLD write their output through a pipe. They map any regular file that they write,
// and so would die of SIGBUS on a full disk.
#pragma once

#include "support/files.h"

#include <functional>

namespace modelc::llvmgen {

/// Gives `write` the path of a pipe, and copies what comes through it to `file`.
void writeThroughPipe(const Path &file, const std::function<void(const std::string &)> &write);

} // namespace modelc::llvmgen
