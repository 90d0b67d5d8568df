// Checks what every kernel pass may assume, and must leave true.
#pragma once

#include "fusion/fused_program.h"

namespace modelc {

/// An internal error unless each tensor is written before it is read, each access has one offset
/// and its tensor's type, and each variable is bound where it is used.
void verify(const FusedProgram &program);

} // namespace modelc
