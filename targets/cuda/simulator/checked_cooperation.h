// The simulator's versions of what prelude.cuh and tensor_cores.cuh write in PTX. It is part of
// checked_prelude.h.
#pragma once

// NOLINTBEGIN

inline float fromFloat16(unsigned short x) { return sim::widenFloat16(x); }
inline float fromBFloat16(unsigned short x) { return sim::floatFromBits(x * 0x10000U); }
// Inlining these into every lane of every epilogue would cost more time than it saves.
__attribute__((noinline, const)) inline unsigned short toFloat16(float x) {
  return sim::narrowToFloat16(x);
}
__attribute__((noinline, const)) inline unsigned short toBFloat16(float x) {
  return sim::narrowToBFloat16(x);
}
inline float roughExp(float x) { return expf(x); }

// The source that earlier releases kept calls these two.

template <class T>
MODELC_INLINE void publish(const Global<T> &to, long long index, Vec<T, 4> value,
                           int line = __builtin_LINE()) {
  to.store(index, value, line);
}

template <class T>
MODELC_INLINE Vec<T, 4> collect(const Global<T> &from, long long index,
                                int line = __builtin_LINE()) {
  return from.template load<4>(index, line);
}

MODELC_INLINE void awaitPreviousKernel() { modelcThreadState.machine->awaitPreviousKernel(); }

template <class T>
MODELC_INLINE void prefetch(const Global<T> &from, long long index, int line = __builtin_LINE()) {
  from.template inBounds<1>("prefetch", index, line);
}

inline bool arrivesLast(Global<unsigned> counters, long long index, unsigned blocks,
                        int line = __builtin_LINE()) {
  __syncthreads(line);
  if (threadIdx.x == 0)
    counters.store(
        index, counters.load(index, line) >= blocks - 1 ? 0 : counters.load(index, line) + 1, line);
  __syncthreads(line);
  return counters.load(index, line) == 0;
}

template <class T>
MODELC_INLINE void copyAsync(const sim::Accessor<unsigned> &to, int toIndex,
                             const Global<const T> &from, long long fromIndex, bool isInside,
                             int line = __builtin_LINE()) {
  const void *source =
      isInside ? from.template checked<16 / sizeof(T)>("load", fromIndex, line) : nullptr;
#ifdef MODELC_TRACE
  // The lane takes part in the instruction, though it loads nothing.
  if (modelcThreadState.isTraced && !isInside)
    modelcThreadState.machine->trace({sim::Access::Kind::GlobalLoad, nullptr, 0}, line);
#endif
  modelcThreadState.machine->copyAsync(to.checked<4>("store", toIndex, line), source);
}

MODELC_INLINE void commitCopies() { modelcThreadState.machine->commitCopies(); }
template <int pending> MODELC_INLINE void awaitCopies() {
  modelcThreadState.machine->awaitCopies(pending);
}

// These are templates only because Vec is not yet defined.

template <class T, bool transposes = false>
MODELC_INLINE Vec<T, 4> loadMatrices(const sim::Accessor<T> &shared, int index,
                                     int line = __builtin_LINE()) {
  Vec<T, 4> words;
  modelcThreadState.machine->loadMatrices(shared.template checked<4>("load", index, line),
                                          transposes, words.lanes, line);
  return words;
}

template <class T>
MODELC_INLINE Vec<T, 4> loadMatricesTransposed(const sim::Accessor<T> &shared, int index,
                                               int line = __builtin_LINE()) {
  return loadMatrices<T, true>(shared, index, line);
}

#define MODELC_MULTIPLY(type, Sum)                                                                 \
  template <class T>                                                                               \
  MODELC_INLINE void multiply##type(Sum *sums, int i, Vec<T, 4> a, T b0, T b1,                     \
                                    int line = __builtin_LINE()) {                                 \
    modelcThreadState.machine->multiply(sim::OperandType::type, {a[0], a[1], a[2], a[3], b0, b1},  \
                                        sums + i, line);                                           \
  }
MODELC_MULTIPLY(Tf32, float)
MODELC_MULTIPLY(Float16, float)
MODELC_MULTIPLY(BFloat16, float)
MODELC_MULTIPLY(Int8, int)
MODELC_MULTIPLY(UInt8, int)

template <class T> MODELC_INLINE Vec<T, 4> roundToTf32(Vec<T, 4> words) {
  for (T &word : words.lanes)
    word = sim::roundBitsToTf32(word);
  return words;
}

// NOLINTEND
