#include "runtime/bare/thumb/static_memory.h"

#include "runtime/bare/pool.h"
#include "runtime/core/context_handle.h"

namespace modelc::runtime {

static_assert(pooledBytes(sizeof(Model)) + pooledBytes(sizeof(ContextHandle)) +
                  pooledBytes(sizeof(Context)) <=
              objectBytes);

char *poolStart() { return static_cast<char *>(modelcProgram.staticMemory); }

bool reservePool(int64_t bytes) { return bytes <= modelcProgram.staticMemoryBytes; }

} // namespace modelc::runtime
