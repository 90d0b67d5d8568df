// Checks a finished plan, independently of the code that made it.
#pragma once

#include "plan/plan.h"

namespace modelc {

/// An internal error unless each launch fits its kernel's parameters, each call's last variant
/// always applies, and each buffer has a location and is written before it is read. Where places in
/// the arena are fixed, it also checks that no other buffer has overwritten the one that is read.
void verify(const Plan &plan);

} // namespace modelc
