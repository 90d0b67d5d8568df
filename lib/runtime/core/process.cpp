#include "runtime/core/process.h"

#include "runtime/core/libc.h"

namespace modelc::runtime {

Process::Process() : id(libc::getpid()) {}

} // namespace modelc::runtime
