// Checks what the emitters assume of the loop IR.
#pragma once

#include "kernel/kernel.h"

namespace modelc {

/// An internal error unless each variable is declared before use and keeps its type, each size is
/// an argument, each buffer is a parameter or a local, and no input is written.
void verify(const Kernel &kernel);

} // namespace modelc
