// The instructions that feed and drive tensor cores. The simulator has its own of each.
#ifdef __CUDACC__

using Fragment = Vec<unsigned, 4>;

__device__ inline unsigned sharedAddress(Accessor<unsigned> shared, int index) {
  return (unsigned)__cvta_generic_to_shared(shared.address(index));
}

/// Starts to copy 16 bytes, or zeros unless `isInside`. Before sm_80 it also finishes.
template <class T>
__device__ inline void copyAsync(Accessor<unsigned> to, int toIndex, Global<const T> from,
                                 long long fromIndex, bool isInside) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(sharedAddress(to, toIndex)), "l"(from.address(fromIndex)),
                 "r"(isInside ? 16 : 0)
               : "memory");
#else
  to.store(toIndex, isInside ? bitCast<Fragment>(from.template load<16 / sizeof(T)>(fromIndex))
                             : Fragment{});
#endif
}

/// Makes one group of this thread's copies since the last.
__device__ inline void commitCopies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all but the latest `pending` of this thread's groups.
template <int pending> __device__ inline void awaitCopies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
}

/// Loads four matrices of 8×8 16-bit elements. Lane 8m + r gives the address of row r of matrix m,
/// and lane 4r + w gets word w of that row, for each matrix.
__device__ inline Fragment loadMatrices(Accessor<unsigned> shared, int index) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3])
               : "r"(sharedAddress(shared, index))
               : "memory");
  return f;
}

__device__ inline Fragment loadMatricesTransposed(Accessor<unsigned> shared, int index) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3])
               : "r"(sharedAddress(shared, index))
               : "memory");
  return f;
}

// Each adds the product of a warp's 16 rows and 8 columns, 32 bytes deep, to four sums of each
// lane.

#define MODELC_MULTIPLY(shapeAndTypes)                                                             \
  asm volatile("mma.sync.aligned." shapeAndTypes                                                   \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                  \
               : "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])            \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

__device__ __forceinline__ void multiplyTf32(float *sums, int i, Fragment a, unsigned b0,
                                             unsigned b1) {
  MODELC_MULTIPLY("m16n8k8.row.col.f32.tf32.tf32.f32");
}

__device__ __forceinline__ void multiplyBFloat16(float *sums, int i, Fragment a, unsigned b0,
                                                 unsigned b1) {
  MODELC_MULTIPLY("m16n8k16.row.col.f32.bf16.bf16.f32");
}

__device__ __forceinline__ void multiplyFloat16(float *sums, int i, Fragment a, unsigned b0,
                                                unsigned b1) {
#if __CUDA_ARCH__ >= 800
  MODELC_MULTIPLY("m16n8k16.row.col.f32.f16.f16.f32");
#else
#pragma unroll
  for (int half = 0; half < 2; ++half)
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
                 " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
                 : "r"(a[2 * half]), "r"(a[(2 * half) + 1]), "r"(half == 0 ? b0 : b1));
#endif
}

// Bytes on the right are signed. Sums wrap.
#if __CUDA_ARCH__ >= 800
#define MODELC_MULTIPLY_BYTES(lhsType)                                                             \
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32." lhsType ".s8.s32"                          \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                  \
               : "+r"(sums[i]), "+r"(sums[i + 1]), "+r"(sums[i + 2]), "+r"(sums[i + 3])            \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
#else
#define MODELC_MULTIPLY_BYTES(lhsType)                                                             \
  _Pragma("unroll") for (int word = 0; word < 4; ++word) asm volatile(                             \
      "mma.sync.aligned.m8n8k16.row.col.s32." lhsType ".s8.s32"                                    \
      " {%0, %1}, {%2}, {%3}, {%0, %1};" : "+r"(sums[i + (word % 2 * 2)]),                         \
      "+r"(sums[i + (word % 2 * 2) + 1]) : "r"(a[word]), "r"(word < 2 ? b0 : b1))
#endif

__device__ __forceinline__ void multiplyInt8(int *sums, int i, Fragment a, unsigned b0,
                                             unsigned b1) {
  MODELC_MULTIPLY_BYTES("s8");
}

__device__ __forceinline__ void multiplyUInt8(int *sums, int i, Fragment a, unsigned b0,
                                              unsigned b1) {
  MODELC_MULTIPLY_BYTES("u8");
}

/// Tensor cores would cut the low bits off instead.
__device__ inline Fragment roundToTf32(Fragment f) {
#pragma unroll
  for (int i = 0; i < 4; ++i)
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(f[i]) : "f"(__uint_as_float(f[i])));
  return f;
}

/// For results that are about to be rounded to 11 bits or fewer.
__device__ inline float roughExp(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x * 1.44269504f));
  return result;
}

#endif
