#include "runtime/linux/process.h"

#include "runtime/linux/libc.h"

namespace modelc::runtime {

Process::Process() : id(libc::getpid()) {}

} // namespace modelc::runtime
