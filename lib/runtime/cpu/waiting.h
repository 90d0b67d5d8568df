// How one thread of the pool waits for another: it spins for a while, and then sleeps.
#pragma once

#include "runtime/cpu/processor.h"

namespace modelc::runtime {

/// About what it costs to sleep and be woken.
inline constexpr int64_t briefSpinNanoseconds = 20'000;

/// Whether a spin may go on. It began at `start`, which is set if it is 0. Past a brief spin, this
/// offers the CPU to any thread that waits for it, which may be the very one that is awaited.
bool mayKeepSpinning(int64_t &start, int64_t nanoseconds);

/// Returns whether `done` came true in about that time.
template <class Condition> bool spinUntil(Condition done, int64_t nanoseconds) {
  // Makes reading the clock a small part of spinning.
  constexpr int pausesPerClockReading = 32;
  int64_t start = 0;
  do {
    for (int i = 0; i < pausesPerClockReading; ++i) {
      if (done())
        return true;
      pauseProcessor();
    }
  } while (mayKeepSpinning(start, nanoseconds));
  return false;
}

/// Where one thread sleeps. No wake-up is lost if the condition is read, and is made true before
/// wake(), with sequential consistency.
class Sleeper {
public:
  template <class Condition> void sleepUntil(Condition done) {
    for (;;) {
      __atomic_store_n(&isAsleep, 1, __ATOMIC_SEQ_CST);
      if (done())
        break;
      sleep();
    }
    __atomic_store_n(&isAsleep, 0, __ATOMIC_RELAXED);
  }

  /// Costs a system call only if the thread sleeps, and nobody has yet woken it.
  void wake();

private:
  /// May also return early.
  void sleep();

  uint32_t isAsleep = 0;
};

} // namespace modelc::runtime
