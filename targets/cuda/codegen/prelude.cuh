// What modelc's kernels are written in. Under nvcc an accessor is a bare pointer. The simulator
// builds this same file with the host compiler, and brings accessors that check every access.

/// N elements that move in one aligned access.
template <class T, int N> struct alignas(N * sizeof(T)) Vec {
  T lanes[N];

  __device__ T &operator[](int lane) { return lanes[lane]; }
  __device__ const T &operator[](int lane) const { return lanes[lane]; }
};

template <class To, class From> __device__ inline To bitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

#ifdef __CUDACC__

template <class T> struct WithoutConst {
  using Type = T;
};
template <class T> struct WithoutConst<const T> : WithoutConst<T> {};

/// Vectors move as whole words, or nvcc would take one of small elements apart.
template <int bytes> struct Words {
  using Type = Vec<unsigned, bytes / 4>;
};
template <> struct Words<2> {
  using Type = unsigned short;
};

/// A tensor in global or shared memory. Indices count elements, in vector accesses too.
template <class T> class Accessor {
  using Element = typename WithoutConst<T>::Type;
  template <int N> using Moved = typename Words<N * sizeof(T)>::Type;
  T *data;

public:
  __device__ Accessor(T *data, const char * /*name*/, long long /*count*/) : data(data) {}

  __device__ T *address(long long index) const { return data + index; }
  __device__ Element load(long long index) const { return data[index]; }
  __device__ void store(long long index, Element value) const { data[index] = value; }

  template <int N> __device__ Vec<Element, N> load(long long index) const {
    return bitCast<Vec<Element, N>>(*reinterpret_cast<const Moved<N> *>(data + index));
  }
  template <int N> __device__ void store(long long index, Vec<Element, N> value) const {
    *reinterpret_cast<Moved<N> *>(data + index) = bitCast<Moved<N>>(value);
  }
};

template <class T> using Global = Accessor<T>;

#define MODELC_SHARED(T, name, count)                                                              \
  __shared__ __align__(16) T name##Storage[count];                                                 \
  const Accessor<T> name(name##Storage, #name, count)

/// Over 48 KB, shared memory comes with the launch. The array starts at byte `offset` of it.
extern __shared__ __align__(16) unsigned char dynamicShared[];
#define MODELC_DYNAMIC_SHARED(T, name, count, offset)                                              \
  const Accessor<T> name(reinterpret_cast<T *>(dynamicShared + (offset)), #name, count)

template <class T> __device__ inline void prefetch(Global<T> from, long long index) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(from.address(index)));
}

/// With programmatic dependent launch, each thread starts with this. The next kernel's blocks may
/// then take their places while this one runs.
__device__ inline void awaitPreviousKernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// The `value` of the lane whose number differs from this one's by `mask`. All 32 must call it.
template <class T> __device__ inline T shuffleXor(T value, int mask) {
  return static_cast<T>(__shfl_xor_sync(0xffffffff, value, mask));
}

/// The half types travel as their bits. Conversions round to the nearest, and ties to even.
__device__ inline float fromFloat16(unsigned short x) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x));
  return result;
}
__device__ inline unsigned short toFloat16(float x) {
  unsigned short result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
}
__device__ inline float fromBFloat16(unsigned short x) { return __uint_as_float(x * 0x10000U); }
__device__ inline unsigned short toBFloat16(float x) {
#if __CUDA_ARCH__ >= 800
  unsigned short result;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
#else
  const unsigned bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
#endif
}

/// True for the last of `blocks` blocks to get here, which may then read all that they have
/// written. The counter is back at 0 by then. All threads of the block must call it.
__device__ inline bool arrivesLast(Global<unsigned> counters, long long index, unsigned blocks) {
  // The barriers extend one thread's release and acquire to the whole block.
  __syncthreads();
  unsigned earlier = blocks;
  if (threadIdx.x == 0)
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier)
                 : "l"(counters.address(index)), "r"(blocks - 1)
                 : "memory");
  return __syncthreads_or(earlier == blocks - 1);
}

/// Follows each kernel, to make it known to the simulator.
#define MODELC_KERNEL(name)

#endif

/// The 16 bytes at `index` as four words.
template <class T>
__device__ inline Vec<unsigned, 4> loadWords(const Global<T> &from, long long index) {
  return bitCast<Vec<unsigned, 4>>(from.template load<16>(index));
}

/// (word & mask) | bits as a float. Left to itself, nvcc takes two instructions for that.
template <unsigned mask, unsigned bits> __device__ inline float maskAndSet(unsigned word) {
#ifdef __CUDACC__
  asm("lop3.b32 %0, %0, %1, %2, %3;"
      : "+r"(word)
      : "n"(mask), "n"(bits), "n"((0xf0 & 0xcc) | 0xaa));
#else
  word = (word & mask) | bits;
#endif
  return bitCast<float>(word);
}
