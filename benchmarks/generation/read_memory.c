// Reads memory as fast as one thread can, for bandwidth.py.

#include <stddef.h>
#include <stdint.h>

#ifdef __AVX512F__
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef uint64_t Vector __attribute__((vector_size(VECTOR_BYTES)));

// Four cache lines, so that the loops cost little beside the loads.
enum { VectorsPerStep = 256 / VECTOR_BYTES };

/// Reads `streams` equal parts side by side, which keeps more prefetches in flight on some CPUs.
/// The result only keeps the loads from being optimized away.
uint64_t readMemory(const Vector *data, size_t bytes, size_t streams) {
  const size_t length = bytes / sizeof(Vector) / streams;
  Vector sum = {0};
  for (size_t at = 0; at + VectorsPerStep <= length; at += VectorsPerStep)
    for (size_t stream = 0; stream < streams; ++stream)
      for (size_t i = 0; i < VectorsPerStep; ++i)
        sum ^= data[(stream * length) + at + i];
  uint64_t result = 0;
  for (size_t lane = 0; lane < sizeof(Vector) / sizeof(result); ++lane)
    result ^= sum[lane];
  return result;
}
