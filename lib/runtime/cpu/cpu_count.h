// Counts the CPUs that this process may use, which sets the default number of threads.
#pragma once

#include <stdint.h>

namespace modelc::runtime {

/// How many CPUs the calling thread's affinity mask holds.
int64_t cpusInAffinityMask();

/// The tightest CPU quota on this process's cgroup and its ancestors, rounded up to whole CPUs, or
/// INT64_MAX. Looks for /proc and /sys under `root`.
int64_t cpusInCgroupQuota(const char *root = "");

} // namespace modelc::runtime
