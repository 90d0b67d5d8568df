// Spreads the compiler's own work over threads. Compiled models use the runtime's pool instead.
#pragma once

#include <cstddef>
#include <functional>

namespace modelc {

/// How many CPUs this process may run on.
int availableCpus();

/// Calls `action` on each of [0, count), on up to `jobs` threads. Rethrows the first failure.
void parallelFor(size_t count, int jobs, const std::function<void(size_t)> &action);

} // namespace modelc
