#include "runtime/bare/thumb/static_memory.h"

#include "runtime/bare/pool.h"
#include "runtime/core/context_handle.h"

namespace modelc::runtime {

static_assert(pooledBytes(sizeof(Model)) + pooledBytes(sizeof(ContextHandle)) +
                  pooledBytes(sizeof(Context)) <=
              objectBytes);
static_assert(sizeof(Buffer) + sizeof(void *) + sizeof(int64_t) <= bytesPerPort);
static_assert(sizeof(States::Slot) <= bytesPerState);
static_assert(pooledBytes(sizeof(GrowingBuffers::Block)) + (2 * sizeof(void *)) <= bytesPerBuffer);

char *poolStart() { return static_cast<char *>(modelcProgram.staticMemory); }

bool reservePool(int64_t bytes) { return bytes <= modelcProgram.staticMemoryBytes; }

} // namespace modelc::runtime
