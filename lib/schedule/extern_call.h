#pragma once

#include "kernel/kernel.h"

namespace modelc {

/// A call of a plug-in's code.
Call callExtern(const ExternCode &code, const Values &inputs, const Values &outputs,
                Origins origins);

} // namespace modelc
