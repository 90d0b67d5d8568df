#include "runtime/process.h"

#include "runtime/libc.h"

namespace modelc::runtime {

Process::Process() : id(libc::getpid()) {}

} // namespace modelc::runtime
