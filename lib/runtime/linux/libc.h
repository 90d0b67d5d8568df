// All that the runtime takes from the C library. It is built without system headers, so that any
// machine can build it for every architecture.
//
// References are unversioned and so bind to a symbol's oldest version. Functions whose meaning has
// changed since (pthread_cond_*, sched_getaffinity) are reached through syscall instead.
// objects.cpp lists these names for the linker.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace modelc::runtime::libc {

using Thread = unsigned long;

struct Time {
  int64_t seconds;
  int64_t nanoseconds;
};

struct SymbolInfo {
  const char *file;
  void *others[3];
};

struct LinkMap {
  uintptr_t base;
  /// Empty for the program itself.
  const char *name;
};

struct SignalSet {
  uint64_t bits[16];
};

#ifdef __x86_64__
inline constexpr long sysFutex = 202;
inline constexpr long sysSchedGetaffinity = 204;
inline constexpr long sysSchedYield = 24;
#else
inline constexpr long sysFutex = 98;
inline constexpr long sysSchedGetaffinity = 123;
inline constexpr long sysSchedYield = 124;
#endif

inline constexpr int accessExists = 0;
inline constexpr int clockMonotonic = 1;
inline constexpr int clockMonotonicCoarse = 6;
inline constexpr int futexWaitPrivate = 128;
inline constexpr int futexWakePrivate = 129;
inline constexpr int madviseHugePage = 14;
inline constexpr int mapPrivate = 2;
inline constexpr int mapPrivateAnonymous = 0x22;
inline constexpr intptr_t mapFailed = -1;
inline constexpr int openReadOnlyCloseOnExec = 0x80000;
inline constexpr int protectRead = 1;
inline constexpr int protectReadWrite = 3;
inline constexpr int rtldDiOrigin = 6;
inline constexpr int rtldDlLinkMap = 2;
inline constexpr int rtldNow = 2;
inline constexpr int seekEnd = 2;
inline constexpr int signalSetMask = 2;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int *__errno_location();
int access(const char *path, int mode);
void *aligned_alloc(size_t alignment, size_t bytes);
int clock_gettime(int clock, Time *time);
int close(int descriptor);
int dladdr1(const void *address, SymbolInfo *symbol, void **extra, int flags);
char *dlerror();
int dlinfo(void *library, int request, void *result);
void *dlopen(const char *name, int flags);
void *dlsym(void *library, const char *name);
void free(void *memory);
unsigned long getauxval(unsigned long type);
int getpid();
long lseek(int descriptor, long offset, int from);
int madvise(void *address, size_t bytes, int advice);
int memcmp(const void *left, const void *right, size_t bytes);
void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int value, size_t bytes);
void *mmap(void *address, size_t bytes, int protection, int flags, int descriptor, long offset);
int munmap(void *address, size_t bytes);
int open(const char *path, int flags, ...);
int pthread_create(Thread *thread, const void *attributes, void *(*start)(void *), void *argument);
int pthread_join(Thread thread, void **result);
int pthread_sigmask(int how, const SignalSet *set, SignalSet *previous);
long read(int descriptor, void *to, size_t bytes);
char *realpath(const char *path, char *resolved);
size_t strcspn(const char *text, const char *stops);
char *strerror(int number);
char *strrchr(const char *text, int character);
long strtol(const char *text, char **end, int base);
long syscall(long number, ...);
}
// NOLINTEND(readability-identifier-naming)

} // namespace modelc::runtime::libc
