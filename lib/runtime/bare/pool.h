// The one stretch of memory that the runtime has without an operating system. A WebAssembly module
// can lengthen it; on a microcontroller it is static.
#pragma once

#include <stdint.h>

namespace modelc::runtime {

/// A multiple of hostAlignment.
char *poolStart();

/// Whether the pool has this many bytes, or could be given them.
bool reservePool(int64_t bytes);

} // namespace modelc::runtime
