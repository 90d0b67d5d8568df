// The loop IR as text, for people and for tests.
#pragma once

#include "kernel/kernel.h"

namespace modelc {

std::string toString(const Kernel &kernel);

} // namespace modelc
