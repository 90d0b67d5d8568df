// Decides where each tensor of a plan lives.
#pragma once

#include "plan/plan.h"

namespace modelc {

/// Gives every buffer of the plan its location: the caller's memory, the weights or the arena.
void planMemory(Plan &plan);

} // namespace modelc
