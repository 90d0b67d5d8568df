#include "runtime/cpu/thread_pool.h"

#include "runtime/core/clock.h"
#include "runtime/core/libc.h"
#include "runtime/cpu/cpu_count.h"
#include "runtime/cpu/processor.h"

namespace modelc::runtime {
namespace {

/// Long enough to bridge the uneven end of a kernel, or a small serial one, without paying for a
/// wake-up; short enough that an idle context costs nothing to speak of.
constexpr int64_t idleSpinNanoseconds = 500'000;
/// Makes reading the clock a small part of spinning.
constexpr int pausesPerClockReading = 32;
/// A thread claims this fraction of a share's remaining tasks at once (guided self-scheduling).
/// That takes few claims, and the last ones are small enough to balance the load.
constexpr int64_t claimDivisor = 4;

constexpr uint32_t gateOpen = 1U << 31;
constexpr uint32_t callerAsleep = 1U << 30;

/// Returns whether `done` came true in about that time.
template <class Condition> bool spinUntil(Condition done, int64_t nanoseconds) {
  for (int64_t deadline = 0;;) {
    for (int i = 0; i < pausesPerClockReading; ++i) {
      if (done())
        return true;
      pauseProcessor();
    }
    const int64_t now = nanosecondsNow();
    if (deadline == 0)
      deadline = now + nanoseconds;
    if (now >= deadline)
      return false;
  }
}

/// May also return early.
void sleepWhileEqual(uint32_t &word, uint32_t value) {
  libc::syscall(libc::sysFutex, &word, libc::futexWaitPrivate, value, nullptr);
}

void wake(uint32_t &word, int64_t threads) {
  libc::syscall(libc::sysFutex, &word, libc::futexWakePrivate, threads);
}

} // namespace

Status ThreadPool::initialize(int64_t threads, ModelcError *error) {
  const int64_t cpus = min(cpusInAffinityMask(), cpusInCgroupQuota());
  threadCount = threads > 0 ? threads : cpus;
  // With too few CPUs, a spinning thread would take time from a working one.
  spinNanoseconds = threadCount <= cpus ? idleSpinNanoseconds : 0;
  MODELC_TRY(workers.allocate(threadCount - 1, error));
  return shares.allocate(threadCount, error);
}

ThreadPool::~ThreadPool() {
  __atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
  announce(workerCount);
  for (int64_t i = 0; i < workerCount; ++i)
    libc::pthread_join(workers[i].thread, nullptr);
}

void ThreadPool::runInParallel(const Job &job, int64_t tasks) {
  if (!started)
    startWorkers();
  dealShares(tasks);
  current = job;
  floatMode = currentFloatMode();
  __atomic_fetch_or(&gate, gateOpen, __ATOMIC_RELEASE);
  announce(shareCount - 1);
  work(0);
  closeGateAndWait();
}

/// If the system refuses a thread, the others take over its share.
void ThreadPool::startWorkers() {
  started = true;
  workersProcess = Process();
  // Workers inherit this mask, so the application's signals are never delivered to them.
  libc::SignalSet all;
  libc::SignalSet previous;
  libc::memset(&all, 0xff, sizeof all);
  libc::pthread_sigmask(libc::signalSetMask, &all, &previous);
  const auto start = [](void *argument) -> void * {
    const Worker &worker = *static_cast<Worker *>(argument);
    worker.pool->serve(worker.index);
    return nullptr;
  };
  for (; workerCount < threadCount - 1; ++workerCount) {
    Worker &worker = workers[workerCount];
    worker = {.pool = this, .index = workerCount + 1};
    if (libc::pthread_create(&worker.thread, nullptr, start, &worker) != 0)
      break;
  }
  libc::pthread_sigmask(libc::signalSetMask, &previous, nullptr);
}

void ThreadPool::forgetWorkers() {
  started = false;
  workerCount = 0;
  // Even the parent's idle workers may have left counts in these.
  epoch = sleepers = gate = 0;
}

void ThreadPool::dealShares(int64_t tasks) {
  shareCount = min(tasks, threadCount);
  const int64_t each = tasks / shareCount;
  const int64_t spare = tasks % shareCount;
  for (int64_t i = 0, begin = 0; i < shareCount; ++i) {
    const int64_t end = begin + each + (i < spare ? 1 : 0);
    shares[i] = {begin, end};
    begin = end;
  }
}

void ThreadPool::announce(int64_t workersWanted) {
  // Sequential consistency: either this sees a worker fall asleep, or the worker sees the epoch.
  __atomic_fetch_add(&epoch, 1, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&sleepers, __ATOMIC_SEQ_CST) != 0)
    wake(epoch, workersWanted);
}

/// Every task has been claimed by now, so all are done once the workers have left.
void ThreadPool::closeGateAndWait() {
  __atomic_fetch_and(&gate, ~gateOpen, __ATOMIC_RELAXED);
  if (spinUntil([&] { return __atomic_load_n(&gate, __ATOMIC_ACQUIRE) == 0; }, spinNanoseconds))
    return;
  for (uint32_t state = __atomic_or_fetch(&gate, callerAsleep, __ATOMIC_ACQUIRE);
       state != callerAsleep; state = __atomic_load_n(&gate, __ATOMIC_ACQUIRE))
    sleepWhileEqual(gate, state);
  __atomic_fetch_and(&gate, ~callerAsleep, __ATOMIC_RELAXED);
}

void ThreadPool::serve(int64_t thread) {
  for (uint32_t seen = 0;;) {
    seen = awaitAnnouncement(seen);
    if (__atomic_load_n(&stopping, __ATOMIC_RELAXED))
      return;
    if (__atomic_fetch_add(&gate, 1, __ATOMIC_ACQUIRE) & gateOpen) {
      // A task must give the same bits whichever thread runs it.
      if (currentFloatMode() != floatMode)
        setFloatMode(floatMode);
      work(thread);
    }
    if (__atomic_sub_fetch(&gate, 1, __ATOMIC_RELEASE) == callerAsleep)
      wake(gate, 1);
  }
}

uint32_t ThreadPool::awaitAnnouncement(uint32_t last) {
  uint32_t latest = last;
  const auto announced = [&] {
    latest = __atomic_load_n(&epoch, __ATOMIC_SEQ_CST);
    return latest != last;
  };
  if (spinUntil(announced, spinNanoseconds))
    return latest;
  __atomic_fetch_add(&sleepers, 1, __ATOMIC_SEQ_CST);
  while (!announced())
    sleepWhileEqual(epoch, last);
  __atomic_fetch_sub(&sleepers, 1, __ATOMIC_RELAXED);
  return latest;
}

void ThreadPool::work(int64_t thread) {
  void *scratch = current.scratch + thread * current.scratchStride;
  for (int64_t visited = 0; visited < shareCount; ++visited) {
    Share &share = shares[(thread + visited) % shareCount];
    for (int64_t left = 0;
         (left = share.end - __atomic_load_n(&share.next, __ATOMIC_RELAXED)) > 0;) {
      const int64_t count = max<int64_t>(left / claimDivisor, 1);
      const int64_t begin = __atomic_fetch_add(&share.next, count, __ATOMIC_RELAXED);
      if (begin < share.end)
        current.kernel(current.arguments, begin, min(begin + count, share.end), scratch);
    }
  }
}

} // namespace modelc::runtime
