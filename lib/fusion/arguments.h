// Bounds how many tensors a kernel reads. Each is an argument, and a GPU launch takes only 512.
#pragma once

#include "fusion/fused_kernel.h"

namespace modelc {

/// What a launch can take, less the few arguments that schedules add.
inline constexpr size_t mostTensorArguments = 480;
/// What fusion lets one kernel's loads take. Its stores and sizes need the rest.
inline constexpr size_t mostLoadArguments = 128;

/// The arguments that a tensor may bring to a kernel: its address, and each dynamic extent.
size_t argumentsFor(const Value &tensor);
size_t argumentsFor(const Values &tensors);
/// For all that the kernel loads and stores.
size_t argumentsFor(const FusedKernel &kernel);

/// The node itself or, for a Map that reads too many tensors, a chain of Maps that each compute a
/// part of its expression. The result is the same to the bit.
std::vector<Node> splitWideMap(Node node);

} // namespace modelc
