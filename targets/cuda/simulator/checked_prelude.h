// Lets the host's C++ compiler build NAME.cu. It defines the parts of CUDA C++ that modelc's
// kernels use, and bounds-checked versions of what prelude.cuh gives nvcc. It includes no standard
// header, since <cmath> alone takes longer to compile than a small model does.
#pragma once

#include "kernel_abi.h"

// NOLINTBEGIN: CUDA, libm and the sanitizer choose most of these names.

#define __device__
#define __global__
#define __forceinline__ inline
#define MODELC_EXPORT __attribute__((visibility("default")))
#define MODELC_INLINE __attribute__((always_inline)) inline
#define MODELC_COLD __attribute__((cold, noinline)) inline

namespace sim = modelc::cuda::simulation;

// Threads

extern "C" {
MODELC_EXPORT sim::ThreadState modelcThreadState;
}

static constexpr const sim::Dim3 &threadIdx = modelcThreadState.threadIdx;
static constexpr const sim::Dim3 &blockIdx = modelcThreadState.blockIdx;
static constexpr const sim::Dim3 &blockDim = modelcThreadState.blockDim;
static constexpr const sim::Dim3 &gridDim = modelcThreadState.gridDim;

MODELC_INLINE void __syncthreads(int line = __builtin_LINE()) {
  modelcThreadState.machine->barrier(line);
}

template <class T> MODELC_INLINE T shuffleXor(T value, int mask, int line = __builtin_LINE()) {
  sim::Word word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  word = modelcThreadState.machine->shuffleXor(word, mask, line);
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}

#include "device_math.h"

// Memory

extern "C" void *memcpy(void *, const void *, __SIZE_TYPE__);

template <class T, int N> struct Vec;

namespace modelc::cuda::simulation {

template <class T> struct WithoutConst {
  using Type = T;
};
template <class T> struct WithoutConst<const T> : WithoutConst<T> {};

/// Takes scalars, so that an accessor never has its address taken and can live in registers.
template <int elements, int elementBytes>
[[noreturn]] MODELC_COLD void failAccess(const char *verb, const char *tensor, long long count,
                                         long long index, int line) {
  modelcThreadState.machine->failAccess({verb, tensor, count, index, elements, elementBytes}, line);
  __builtin_unreachable();
}

/// A tensor in the host's memory, where it has the same alignment as on the device.
template <class T> class Accessor {
  using Element = typename WithoutConst<T>::Type;

public:
  MODELC_INLINE Accessor(T *data, const char *name, long long count, bool isShared = true)
      : data(data), name(name), count(count), isShared(isShared) {}

  MODELC_INLINE Element load(long long index, int line = __builtin_LINE()) const {
    return *checked<1>("load", index, line);
  }

  MODELC_INLINE void store(long long index, Element value, int line = __builtin_LINE()) const {
    *checked<1>("store", index, line) = value;
  }

  template <int N>
  MODELC_INLINE Vec<Element, N> load(long long index, int line = __builtin_LINE()) const {
    return *reinterpret_cast<const Vec<Element, N> *>(checked<N>("load", index, line));
  }

  template <int N>
  MODELC_INLINE void store(long long index, Vec<Element, N> value,
                           int line = __builtin_LINE()) const {
    *reinterpret_cast<Vec<Element, N> *>(checked<N>("store", index, line)) = value;
  }

  template <int N> MODELC_INLINE void inBounds(const char *verb, long long index, int line) const {
    static_assert(N * sizeof(T) <= 16, "a GPU moves at most 16 bytes in one access");
    // As an unsigned number a negative index is too large, so one comparison checks both ends.
    const bool inside = Word(index) < Word(max(count - (N - 1), 0));
    // `data` itself is known to be aligned for one element.
    const bool aligned = N == 1 || (Word(data) / sizeof(T) + Word(index)) % N == 0;
    if (!inside || !aligned)
      failAccess<N, sizeof(T)>(verb, name, count, index, line);
  }

  template <int N> MODELC_INLINE T *checked(const char *verb, long long index, int line) const {
    inBounds<N>(verb, index, line);
#ifdef MODELC_TRACE
    if (modelcThreadState.isTraced)
      modelcThreadState.machine->trace({isShared       ? Access::Kind::Shared
                                        : *verb == 'l' ? Access::Kind::GlobalLoad
                                                       : Access::Kind::GlobalStore,
                                        data + index, N * sizeof(T)},
                                       line);
#endif
    return data + index;
  }

private:
  T *data;
  const char *name;
  long long count;
  bool isShared;
};

/// Blocks run one at a time, so one copy serves them all.
template <class T, int count> struct SharedArray {
  alignas(16) T elements[count];
  Word blockSerial;

  MODELC_INLINE T *claim() {
    if (blockSerial != modelcThreadState.blockSerial)
      reset();
    return elements;
  }

  __attribute__((noinline)) void reset() {
    blockSerial = modelcThreadState.blockSerial;
    poison(elements, sizeof elements);
  }
};

} // namespace modelc::cuda::simulation

template <class T> struct Global : sim::Accessor<T> {
  MODELC_INLINE Global(T *address, const char *name, long long count, int line = __builtin_LINE())
      : sim::Accessor<T>(static_cast<T *>(modelcThreadState.machine->locate(address, name, count,
                                                                            sizeof(T), line)),
                         name, count, false) {}
};

#define MODELC_SHARED(T, name, count)                                                              \
  static sim::SharedArray<T, count> name##Storage;                                                 \
  const sim::Accessor<T> name(name##Storage.claim(), #name, count)

#define MODELC_DYNAMIC_SHARED(T, name, count, offset)                                              \
  const sim::Accessor<T> name(static_cast<T *>(modelcThreadState.machine->locateShared(            \
                                  offset, count * sizeof(T), #name, __LINE__)),                    \
                              #name, count)

#include "checked_cooperation.h"

// Kernels

namespace modelc::cuda::simulation {

/// The launch bounds that were declared when __COUNTER__ had this value.
template <int counter> inline constexpr int maxThreadsAt = maxThreadsPerBlock;

template <class T> T fromWord(Word word) {
  static_assert(sizeof(T) == sizeof(Word), "every parameter of a kernel is eight bytes wide");
  return __builtin_bit_cast(T, word);
}

template <auto kernel> struct Call;
template <class... Parameters, void (*kernel)(Parameters...)> struct Call<kernel> {
  static constexpr int parameterCount = sizeof...(Parameters);

  explicit Call(Parameters... arguments) { kernel(arguments...); }
  /// Braces, unlike parentheses, evaluate from left to right.
  static void runThread(const Word *words) { Call{fromWord<Parameters>(*words++)...}; }
};

} // namespace modelc::cuda::simulation

// This stands between a kernel's `void` and its name. It finishes that declaration, records the
// bound for the MODELC_KERNEL that follows, and starts the kernel's declaration again.
#define __launch_bounds__(threads, ...)                                                            \
  modelcUnused();                                                                                  \
  template <> inline constexpr int sim::maxThreadsAt<__COUNTER__> = threads;                       \
  extern "C" void

#define MODELC_KERNEL(name)                                                                        \
  extern "C" MODELC_EXPORT const sim::Kernel modelcKernel_##name{                                  \
      #name, sim::Call<name>::parameterCount, sim::maxThreadsAt<__COUNTER__ - 1>,                  \
      sim::Call<name>::runThread};

/// Under -fsanitize the compiler calls this in place of a division that would crash the host.
extern "C" void __ubsan_handle_divrem_overflow_abort(void *report, void *, void *) {
  struct Location {
    const char *file;
    int line;
  };
  modelcThreadState.machine->failDivision(static_cast<Location *>(report)->line);
}

// NOLINTEND
