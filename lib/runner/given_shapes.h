// Turns the --shape options of `bench` and `verify` into values of dynamic dimensions.
#pragma once

#include "runner/port_info.h"

namespace modelc {

/// Adds what each INPUT=1x?x640 says. A shape that its port cannot have, or that contradicts an
/// earlier value, is a usage error.
DimensionValues withShapes(DimensionValues dimensions, std::span<const std::string> assignments,
                           std::span<const PortInfo> ports);

} // namespace modelc
