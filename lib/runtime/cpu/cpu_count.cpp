#include "runtime/cpu/cpu_count.h"

#include "runtime/core/basics.h"
#include "runtime/linux/libc.h"
#include "runtime/linux/words.h"

namespace modelc::runtime {
namespace {

constexpr int64_t noQuota = INT64_MAX;

/// The start of a file; empty if it cannot be read.
struct SmallFile {
  SmallFile(const char *folder, const char *name) {
    const int descriptor =
        libc::open(Text().append("{}/{}", folder, name).get(), libc::openReadOnlyCloseOnExec);
    if (descriptor < 0)
      return;
    libc::read(descriptor, text, sizeof text - 1);
    libc::close(descriptor);
  }

  char text[4096] = {};
};

int64_t wholeCpus(int64_t quota, int64_t period) {
  return quota > 0 && period > 0 ? max<int64_t>(quota / period, 1) : noQuota;
}

int64_t quotaInVersion1(const char *folder) {
  return wholeCpus(libc::strtol(SmallFile(folder, "cpu.cfs_quota_us").text, nullptr, 10),
                   libc::strtol(SmallFile(folder, "cpu.cfs_period_us").text, nullptr, 10));
}

/// cpu.max holds "QUOTA PERIOD" or "max PERIOD".
int64_t quotaInVersion2(const char *folder) {
  const SmallFile file(folder, "cpu.max");
  char *rest = nullptr;
  const int64_t quota = libc::strtol(file.text, &rest, 10);
  return wholeCpus(quota, libc::strtol(rest, nullptr, 10));
}

Text folderOf(const Text &mount, Word group) { return Text().append("{}{}", mount, group); }

/// A container has its own group at the mount point, but may be told its path on the host. Drops as
/// much from the start of that path as it takes to name a folder.
Word belowMount(const Text &mount, Word group) {
  for (; group.length > 0; ++group.start, --group.length)
    if (*group.start == '/' && libc::access(folderOf(mount, group).get(), libc::accessExists) == 0)
      break;
  return group;
}

int64_t tightestQuota(const Text &mount, Word path, int64_t (*quotaIn)(const char *)) {
  const Word group = belowMount(mount, path);
  int64_t cpus = noQuota;
  for (size_t length = 0; length <= group.length; ++length)
    if (length == group.length || group.start[length] == '/')
      cpus = min(cpus, quotaIn(folderOf(mount, {group.start, length}).get()));
  return cpus;
}

/// It is named after its controllers, and most systems also link `cpu` to it.
Text version1Mount(const Text &mounts, Word controllers) {
  const Text linked = Text(mounts).append("/cpu");
  return libc::access(linked.get(), libc::accessExists) == 0
             ? linked
             : folderOf(Text(mounts).append("/"), controllers);
}

bool listsCpuController(Word controllers) {
  for (const char *rest = controllers.start; rest < controllers.start + controllers.length;)
    if (takeWord(rest, ",:") == "cpu")
      return true;
  return false;
}

} // namespace

int64_t cpusInAffinityMask() {
  uint64_t mask[128] = {}; // Linux supports up to 8,192 CPUs.
  libc::syscall(libc::sysSchedGetaffinity, 0L, sizeof mask, mask);
  int64_t count = 0;
  for (const uint64_t word : mask)
    count += __builtin_popcountll(word);
  return max<int64_t>(count, 1);
}

int64_t cpusInCgroupQuota(const char *root) {
  const SmallFile memberships(root, "proc/self/cgroup");
  const Text mounts = Text().append("{}/sys/fs/cgroup", root);
  int64_t cpus = noQuota;
  // Each line is "ID:CONTROLLERS:GROUP". Version 2 names no controllers.
  for (const char *rest = memberships.text; *rest != '\0';) {
    takeWord(rest, ":");
    const Word controllers = takeWord(rest, ":");
    const Word group = takeWord(rest, "\n");
    if (controllers.length == 0)
      cpus = min(cpus, tightestQuota(mounts, group, quotaInVersion2));
    else if (listsCpuController(controllers))
      cpus = min(cpus, tightestQuota(version1Mount(mounts, controllers), group, quotaInVersion1));
  }
  return cpus;
}

} // namespace modelc::runtime
