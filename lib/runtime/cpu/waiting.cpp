#include "runtime/cpu/waiting.h"

#include "runtime/linux/clock.h"
#include "runtime/linux/libc.h"

namespace modelc::runtime {

bool mayKeepSpinning(int64_t &start, int64_t nanoseconds) {
  const int64_t now = nanosecondsNow();
  if (start == 0)
    start = now;
  if (now - start >= nanoseconds)
    return false;
  if (now - start >= briefSpinNanoseconds)
    libc::syscall(libc::sysSchedYield);
  return true;
}

void Sleeper::sleep() {
  libc::syscall(libc::sysFutex, &isAsleep, libc::futexWaitPrivate, 1, nullptr);
}

void Sleeper::wake() {
  if (__atomic_load_n(&isAsleep, __ATOMIC_SEQ_CST) != 0 &&
      __atomic_exchange_n(&isAsleep, 0, __ATOMIC_SEQ_CST) != 0)
    libc::syscall(libc::sysFutex, &isAsleep, libc::futexWakePrivate, 1);
}

} // namespace modelc::runtime
