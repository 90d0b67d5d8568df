#include "runtime/cpu/thread_pool.h"

#include "runtime/cpu/cpu_count.h"
#include "runtime/cpu/processor.h"
#include "runtime/linux/libc.h"

namespace modelc::runtime {
namespace {

/// Long enough to bridge the uneven end of a kernel, or a small serial one, without paying for a
/// wake-up; short enough that an idle context costs nothing to speak of.
constexpr int64_t idleSpinNanoseconds = 500'000;
/// A thread claims this fraction of a share's remaining tasks at once (guided self-scheduling).
/// Nobody can help with a claim, so a core of a third of the speed holds up the job by at most an
/// eighth. A share of a thousand tasks still takes only 90 claims.
constexpr int64_t claimDivisor = 16;
/// Waking a thread takes microseconds, so sleepers wake each other along a tree of this degree.
constexpr int64_t wakeFanOut = 4;

/// Spinning must not take a CPU, or much of a quota, from a thread that has work.
int64_t spinTime(int64_t threads, int64_t cpus, int64_t quota) {
  if (threads > cpus)
    return 0;
  return threads > quota ? briefSpinNanoseconds : idleSpinNanoseconds;
}

} // namespace

Status ThreadPool::initialize(int64_t threads, ModelcError *error) {
  const int64_t cpus = cpusInAffinityMask(), quota = cpusInCgroupQuota();
  threadCount = threads > 0 ? threads : min(cpus, quota);
  spinNanoseconds = spinTime(threadCount, cpus, quota);
  MODELC_TRY(workers.allocate(threadCount - 1, error));
  return shares.allocate(threadCount, error);
}

ThreadPool::~ThreadPool() {
  __atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
  for (int64_t i = 1; i <= workerCount; ++i) {
    __atomic_store_n(&shares[i].job, jobCount + 1, __ATOMIC_SEQ_CST);
    shares[i].owner.wake();
  }
  for (int64_t i = 0; i < workerCount; ++i)
    libc::pthread_join(workers[i].thread, nullptr);
}

void ThreadPool::runInParallel(const Job &job, int64_t tasks) {
  if (!started)
    startWorkers();
  current = job;
  floatMode = currentFloatMode();
  dealShares(tasks);
  wakeWorkersAfter(0);
  work(0, jobCount);
  awaitTasks();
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
  workerCount = sleepingWorkers = 0;
  for (int64_t i = 0; i < threadCount; ++i)
    shares[i] = {};
}

/// From the last to the first, so that a worker finds the shares of those that it wakes ready.
void ThreadPool::dealShares(int64_t tasks) {
  const int64_t job = jobCount + 1, count = min(tasks, threadCount);
  __atomic_store_n(&jobCount, job, __ATOMIC_RELAXED);
  __atomic_store_n(&shareCount, count, __ATOMIC_RELAXED);
  const int64_t each = tasks / count, spare = tasks % count;
  for (int64_t i = count - 1, end = tasks; i >= 0; --i) {
    const int64_t size = each + (i < spare ? 1 : 0);
    Share &share = shares[i];
    share.end = end;
    __atomic_store_n(&share.unfinished, size, __ATOMIC_RELAXED);
    __atomic_store_n(&share.unclaimed, size, __ATOMIC_RELEASE);
    __atomic_store_n(&share.job, job, __ATOMIC_RELEASE);
    end -= size;
  }
}

/// Wakes this thread's children in the tree, if the job has shares for them.
void ThreadPool::wakeWorkersAfter(int64_t thread) {
  const int64_t first = (thread * wakeFanOut) + 1;
  const int64_t end = min(first + wakeFanOut, __atomic_load_n(&shareCount, __ATOMIC_RELAXED));
  // Either this sees a worker fall asleep, or the worker sees its share.
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (__atomic_load_n(&sleepingWorkers, __ATOMIC_SEQ_CST) != 0)
    for (int64_t i = first; i < end; ++i)
      shares[i].owner.wake();
}

void ThreadPool::awaitTasks() {
  int64_t finished = 0;
  const auto areDone = [&] {
    while (finished < shareCount &&
           __atomic_load_n(&shares[finished].unfinished, __ATOMIC_SEQ_CST) == 0)
      ++finished;
    return finished == shareCount;
  };
  if (!spinUntil(areDone, spinNanoseconds))
    caller.sleepUntil(areDone);
}

void ThreadPool::serve(int64_t thread) {
  for (int64_t job = 0;;) {
    awaitJob(shares[thread], job);
    job = __atomic_load_n(&shares[thread].job, __ATOMIC_ACQUIRE);
    if (__atomic_load_n(&stopping, __ATOMIC_RELAXED))
      return;
    wakeWorkersAfter(thread);
    work(thread, job);
  }
}

/// A worker that a series of narrow kernels has no tasks for falls asleep, and is left so.
void ThreadPool::awaitJob(Share &own, int64_t last) {
  const auto isDealt = [&] { return __atomic_load_n(&own.job, __ATOMIC_SEQ_CST) != last; };
  if (spinUntil(isDealt, spinNanoseconds))
    return;
  __atomic_fetch_add(&sleepingWorkers, 1, __ATOMIC_SEQ_CST);
  own.owner.sleepUntil(isDealt);
  __atomic_fetch_sub(&sleepingWorkers, 1, __ATOMIC_RELAXED);
}

/// Once the next job has begun, a worker stops looking and goes back to its own share.
void ThreadPool::work(int64_t thread, int64_t job) {
  const int64_t count = __atomic_load_n(&shareCount, __ATOMIC_RELAXED);
  for (int64_t i = thread; i < thread + count; ++i) {
    if (__atomic_load_n(&jobCount, __ATOMIC_RELAXED) != job)
      return;
    drain(shares[i < count ? i : i - count], thread);
  }
}

/// A worker that was held up may get here during a later job. What it claims is then of that job.
void ThreadPool::drain(Share &share, int64_t thread) {
  int64_t finished = 0;
  for (int64_t seen = 0; (seen = __atomic_load_n(&share.unclaimed, __ATOMIC_RELAXED)) > 0;) {
    const int64_t wanted = max<int64_t>(seen / claimDivisor, 1);
    const int64_t left = __atomic_fetch_sub(&share.unclaimed, wanted, __ATOMIC_ACQUIRE);
    if (left <= 0)
      break;
    // A task must give the same bits whichever thread runs it.
    if (finished == 0 && currentFloatMode() != floatMode)
      setFloatMode(floatMode);
    const int64_t begin = share.end - left, count = min(wanted, left);
    current.kernel(current.arguments, begin, begin + count,
                   current.scratch + (thread * current.scratchStride));
    finished += count;
  }
  if (finished > 0 && __atomic_sub_fetch(&share.unfinished, finished, __ATOMIC_SEQ_CST) == 0)
    caller.wake();
}

} // namespace modelc::runtime
