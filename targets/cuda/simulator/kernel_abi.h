// The contract between the simulator and kernels built by the host compiler. Both sides compile
// this file. It includes nothing, which keeps the kernels quick to build.
#pragma once

namespace modelc::cuda::simulation {

inline constexpr int lanesPerWarp = 32;
inline constexpr int maxThreadsPerBlock = 1024;

/// A kernel's parameter, or a value in a shuffle.
using Word = unsigned long long;

/// Fills memory that nobody has written yet. The pattern is a NaN in every floating-point type, and
/// unlike all ones it is not -1, which is a valid ONNX index.
inline void poison(void *memory, Word bytes) {
  for (Word i = 0; i < bytes; ++i)
    static_cast<unsigned char *>(memory)[i] = i % 2 == 0 ? 0xf5 : 0xff;
}

/// A load or store that is out of bounds or misaligned.
struct BadAccess {
  const char *verb;
  const char *tensor;
  long long tensorElements;
  long long index;
  int elements;
  int elementBytes;
};

/// What tensor cores multiply. With either kind of bytes on the left, those on the right are
/// signed.
enum class OperandType : unsigned char { Tf32, Float16, BFloat16, Int8, UInt8 };

/// A load or store that a kernel built with MODELC_TRACE reports.
struct Access {
  enum class Kind : unsigned char { GlobalLoad, GlobalStore, Shared };
  Kind kind;
  const void *address;
  int bytes;
};

// Conversions between float32 and the half types, on their bits. They round to the nearest even.

inline float floatFromBits(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned bitsOfFloat(float x) { return __builtin_bit_cast(unsigned, x); }

inline float widenFloat16(unsigned short x) {
  const unsigned magnitude = (x & 0x7fffU) << 13, sign = (x & 0x8000U) << 16;
  const unsigned finite = bitsOfFloat(floatFromBits(magnitude) * 0x1p112F);
  return floatFromBits(sign | (magnitude < 0x0f800000 ? finite : magnitude | 0x7f800000));
}

inline unsigned short narrowToFloat16(float x) {
  const unsigned magnitude = bitsOfFloat(x) & 0x7fffffff, sign = bitsOfFloat(x) >> 16 & 0x8000;
  if (magnitude >= 0x47800000)
    return magnitude > 0x7f800000 ? 0x7fff : sign | 0x7c00;
  // Next to 0.5, float32 has the same spacing as float16's subnormals.
  if (magnitude < 0x38800000)
    return sign | (bitsOfFloat(floatFromBits(magnitude) + 0.5F) - bitsOfFloat(0.5F));
  return sign | (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

inline unsigned short narrowToBFloat16(float x) {
  const unsigned bits = bitsOfFloat(x);
  return __builtin_isnan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// Ties go away from zero.
inline unsigned roundBitsToTf32(unsigned bits) {
  return __builtin_isnan(floatFromBits(bits)) ? 0x7fffe000 : (bits + 0x1000) & ~0x1fffU;
}

/// What a running thread can ask of the simulator. A call that finds a fault does not return.
/// `line` is the caller's line in NAME.cu.
class Machine {
public:
  /// Where the host keeps a tensor in global memory.
  virtual void *locate(const void *address, const char *tensor, long long elements,
                       int elementBytes, int line) = 0;
  /// Likewise for an array in the block's dynamic shared memory.
  virtual void *locateShared(long long offset, long long bytes, const char *array, int line) = 0;
  virtual void awaitPreviousKernel() = 0;
  virtual void barrier(int line) = 0;
  virtual Word shuffleXor(Word value, int mask, int line) = 0;
  /// Of 16 bytes; zeros if `from` is null.
  virtual void copyAsync(void *to, const void *from) = 0;
  virtual void commitCopies() = 0;
  virtual void awaitCopies(int pendingGroups) = 0;
  /// These two write to the caller's four `words` or `sums`, once the whole warp has called.
  virtual void loadMatrices(const void *row, bool transposes, unsigned *words, int line) = 0;
  virtual void multiply(OperandType type, const unsigned (&operands)[6], void *sums, int line) = 0;
  virtual void trace(Access access, int line) = 0;
  virtual void failAccess(const BadAccess &access, int line) = 0;
  virtual void failDivision(int line) = 0;

protected:
  ~Machine() = default;
};

struct Dim3 {
  unsigned x, y, z;
};

/// Says which thread is running. The kernels' library exports one, as `modelcThreadState`.
struct ThreadState {
  Machine *machine = nullptr;
  Dim3 threadIdx{0, 0, 0};
  Dim3 blockIdx{0, 0, 0};
  Dim3 blockDim{1, 1, 1};
  Dim3 gridDim{1, 1, 1};
  /// Differs for every block ever run, which tells a shared array when to poison itself.
  Word blockSerial = 0;
  /// Whether this block's accesses are wanted.
  bool isTraced = false;
};

/// The kernels' library exports one for each kernel, as `modelcKernel_NAME`.
struct Kernel {
  const char *name;
  int parameterCount;
  int maxThreads;
  void (*runThread)(const Word *parameters);
};

} // namespace modelc::cuda::simulation
