// Takes the thread pool's place where there are no threads: the caller runs every task.
#pragma once

#include "runtime/core/job.h"
#include "runtime/core/status.h"

namespace modelc::runtime {

class ThreadPool {
public:
  static Status initialize(int64_t /*threads*/, ModelcError * /*error*/) { return MODELC_OK; }
  static int64_t size() { return 1; }
  static void forgetParentsWorkers() {}

  static void run(const Job &job, int64_t tasks) {
    if (tasks > 0)
      job.kernel(job.arguments, 0, tasks, job.scratch);
  }
};

} // namespace modelc::runtime
