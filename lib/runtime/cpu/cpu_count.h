// Counts the CPUs that this process may use, which sets the default number of threads.
#pragma once

#include <stdint.h>

namespace modelc::runtime {

/// How many CPUs the calling thread's affinity mask holds.
int64_t cpusInAffinityMask();

/// How many threads the tightest CPU quota on this process's cgroup and its ancestors keeps busy,
/// or INT64_MAX. A fraction of a CPU does not count, unless it is all there is: one more thread
/// would spend the quota early, and the whole group would then stand still for the rest of the
/// period. Looks for /proc and /sys under `root`.
int64_t cpusInCgroupQuota(const char *root = "");

} // namespace modelc::runtime
