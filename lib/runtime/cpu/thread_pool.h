// A work-stealing thread pool, which runs the tasks of one CPU kernel at a time on the calling
// thread and some workers.
#pragma once

#include "runtime/core/host_memory.h"
#include "runtime/core/job.h"
#include "runtime/cpu/waiting.h"
#include "runtime/linux/process.h"

namespace modelc::runtime {

/// Each thread starts on a contiguous share of the tasks, since neighbours share cache, and then
/// helps with the other shares. The caller waits for tasks and never for workers, so one that is
/// asleep or has lost its CPU delays only the few tasks that it has claimed. Workers write to
/// nothing but the shares, so no cache line has to visit them all in turn.
class ThreadPool : Immovable {
public:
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

  /// The tasks that were dealt to one thread. An idle worker watches only this.
  struct alignas(falseSharingBytes) Share {
    /// The number of the last job that gave it any.
    int64_t job = 0;
    int64_t end = 0;
    /// How many before `end` nobody has claimed. Claims that come too late take it below zero.
    int64_t unclaimed = 0;
    int64_t unfinished = 0;
    Sleeper owner;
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
  void wakeWorkersAfter(int64_t thread);
  void awaitTasks();
  void serve(int64_t thread);
  void awaitJob(Share &own, int64_t last);
  void work(int64_t thread, int64_t job);
  void drain(Share &share, int64_t thread);

  int64_t threadCount = 1;
  int64_t spinNanoseconds = 0;
  bool started = false;
  bool stopping = false;
  Process workersProcess;
  int64_t workerCount = 0;
  Array<Worker> workers;
  Array<Share> shares;
  /// These change only when a thread falls asleep or wakes.
  int64_t sleepingWorkers = 0;
  Sleeper caller;

  alignas(falseSharingBytes) int64_t jobCount = 0;
  int64_t shareCount = 0;
  /// A worker may read these two only while it holds a task, which keeps the job from ending.
  Job current = {};
  uint64_t floatMode = 0;
};

} // namespace modelc::runtime
