#include "runtime/cpu/cpu_count.h"
#include "support/files.h"

#include <catch2/catch_test_macros.hpp>

#include <sched.h>

#include <map>
#include <thread>

using namespace modelc;

namespace {

int64_t quotaWith(const std::map<Path, std::string> &files) {
  const TemporaryDirectory root;
  for (const auto &[name, contents] : files) {
    createDirectories((root / name).parent_path());
    writeFile(root / name, contents);
  }
  return runtime::cpusInCgroupQuota(root.path().c_str());
}

} // namespace

TEST_CASE("the tightest quota among a cgroup's ancestors counts") {
  CHECK(quotaWith({{"proc/self/cgroup", "0::/a/b/c\n"},
                   {"sys/fs/cgroup/a/cpu.max", "800000 100000\n"},
                   {"sys/fs/cgroup/a/b/cpu.max", "300000 100000\n"},
                   {"sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n"}}) == 3);
}

TEST_CASE("a fraction of a CPU gets no thread, unless it is all there is") {
  const auto cpusFor = [](const std::string &limit) {
    return quotaWith({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", limit}});
  };
  CHECK(cpusFor("250000 100000\n") == 2);
  CHECK(cpusFor("50000 100000\n") == 1);
  CHECK(cpusFor("40000 10000\n") == 4);
}

TEST_CASE("a group inside a container is found, though its path is the host's") {
  CHECK(quotaWith({{"proc/self/cgroup", "0::/docker/f00/jobs/one\n"},
                   {"sys/fs/cgroup/cpu.max", "800000 100000\n"},
                   {"sys/fs/cgroup/jobs/cpu.max", "300000 100000\n"},
                   {"sys/fs/cgroup/jobs/one/cpu.max", "max 100000\n"},
                   {"sys/fs/cgroup/one/cpu.max", "100000 100000\n"}}) == 3);
}

TEST_CASE("a version 1 hierarchy is found by the names of its controllers") {
  CHECK(quotaWith({{"proc/self/cgroup", "3:cpu,cpuacct:/pod\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/pod/cpu.cfs_quota_us", "400000\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/pod/cpu.cfs_period_us", "100000\n"}}) == 4);
}

TEST_CASE("a container sees its version 1 quota at the mount point") {
  CHECK(quotaWith({{"proc/self/cgroup", "4:cpuset:/\n3:cpuacct,cpu:/docker/f00\n"},
                   {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                   {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}) == 2);
}

TEST_CASE("no quota is no limit") {
  CHECK(quotaWith({}) == INT64_MAX);
  CHECK(quotaWith({{"proc/self/cgroup", "1:cpu:/\n"},
                   {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                   {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}) == INT64_MAX);
}

TEST_CASE("the affinity mask is counted") {
  cpu_set_t mask;
  REQUIRE(sched_getaffinity(0, sizeof mask, &mask) == 0);
  CHECK(runtime::cpusInAffinityMask() == CPU_COUNT(&mask));

  int64_t pinned = 0;
  std::thread([&] {
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    sched_setaffinity(0, sizeof mask, &mask);
    pinned = runtime::cpusInAffinityMask();
  }).join();
  CHECK(pinned == 1);
}
