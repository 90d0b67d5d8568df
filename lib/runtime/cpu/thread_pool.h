// A work-stealing thread pool, which runs the tasks of one CPU kernel at a time on the calling
// thread and some workers.
#pragma once

#include "runtime/core/host_memory.h"
#include "runtime/core/process.h"
#include "runtime/core/program.h"

namespace modelc::runtime {

/// Each thread starts on a contiguous share of the tasks, since neighbours share cache, and then
/// helps with the other shares. The caller waits only for workers that have joined in, so one that
/// is asleep or has lost its CPU delays nothing.
class ThreadPool : Immovable {
public:
  struct Job {
    HostKernel kernel;
    const int64_t *arguments;
    /// Thread `i` gets the block at `scratch + i * scratchStride`.
    char *scratch;
    int64_t scratchStride;
  };

  ~ThreadPool();

  /// `threads` counts the caller; 0 picks the default. Workers start when they are first needed.
  Status initialize(int64_t threads, ModelcError *error);
  int64_t size() const { return threadCount; }

  /// In the child of a fork, lets go of the parent's workers, so that new ones start.
  void forgetParentsWorkers() {
    if (started && !workersProcess.isCurrent())
      forgetWorkers();
  }

  void run(const Job &job, int64_t tasks) {
    if (tasks > 1 && threadCount > 1)
      runInParallel(job, tasks);
    else if (tasks > 0)
      job.kernel(job.arguments, 0, tasks, job.scratch);
  }

private:
  /// Two cache lines, because x86 fetches them in pairs.
  static constexpr size_t falseSharingBytes = 128;

  /// The unclaimed tasks of one thread.
  struct alignas(falseSharingBytes) Share {
    int64_t next;
    int64_t end;
  };

  struct Worker {
    ThreadPool *pool;
    int64_t index;
    unsigned long thread;
  };

  void runInParallel(const Job &job, int64_t tasks);
  void startWorkers();
  void forgetWorkers();
  void dealShares(int64_t tasks);
  void announce(int64_t workersWanted);
  void closeGateAndWait();
  void serve(int64_t thread);
  uint32_t awaitAnnouncement(uint32_t last);
  void work(int64_t thread);

  int64_t threadCount = 1;
  int64_t spinNanoseconds = 0;
  bool started = false;
  Process workersProcess;
  int64_t workerCount = 0;
  Array<Worker> workers;
  Array<Share> shares;

  /// Counts announcements. Idle workers watch it, and get the job with the same cache line.
  alignas(falseSharingBytes) uint32_t epoch = 0;
  uint32_t sleepers = 0;
  bool stopping = false;
  Job current = {};
  int64_t shareCount = 0;
  uint64_t floatMode = 0;

  /// The number of workers inside, and two flags. Workers may touch the job only while inside an
  /// open gate; the caller changes it only while the gate is closed and they have left.
  alignas(falseSharingBytes) uint32_t gate = 0;
};

} // namespace modelc::runtime
