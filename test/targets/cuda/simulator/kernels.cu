// Kernels for the simulator's tests, some of them wrong on purpose. They follow prelude.cuh.

/// c[m,n] = a[m,k] * b[k,n] in 64x64 tiles, for m and n multiples of 64 and k a multiple of 16.
/// Leaves out barrier number `skippedBarrier`, if it is 1 or 2.
extern "C" __global__ void __launch_bounds__(256)
    matmul(const float *a_, const float *b_, float *c_, long long m, long long n, long long k,
           long long skippedBarrier) {
  const Global<const float> a(a_, "a", m * k);
  const Global<const float> b(b_, "b", k * n);
  const Global<float> c(c_, "c", m * n);
  MODELC_SHARED(float, aTile, 16 * 64);
  MODELC_SHARED(float, bTile, 16 * 64);
  const int thread = threadIdx.x;
  const int top = blockIdx.x / (n / 64) * 64, left = blockIdx.x % (n / 64) * 64;
  const int row = thread / 16 * 4, column = thread % 16 * 4;

  float sums[16] = {};
  for (int start = 0; start < k; start += 16) {
    const Vec<float, 4> fromA = a.load<4>((top + thread / 4) * k + start + thread % 4 * 4);
#pragma unroll
    for (int i = 0; i < 4; ++i)
      aTile.store((thread % 4 * 4 + i) * 64 + thread / 4, fromA[i]);
    bTile.store(thread * 4, b.load<4>((start + thread / 16) * n + left + column));
    if (skippedBarrier != 1)
      __syncthreads();
#pragma unroll
    for (int step = 0; step < 16; ++step) {
      const Vec<float, 4> x = aTile.load<4>(step * 64 + row);
      const Vec<float, 4> y = bTile.load<4>(step * 64 + column);
#pragma unroll
      for (int i = 0; i < 4; ++i)
#pragma unroll
        for (int j = 0; j < 4; ++j)
          sums[i * 4 + j] = fmaf(x[i], y[j], sums[i * 4 + j]);
    }
    if (skippedBarrier != 2)
      __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 4; ++i)
    c.store((top + row + i) * n + left + column,
            Vec<float, 4>{{sums[i * 4], sums[i * 4 + 1], sums[i * 4 + 2], sums[i * 4 + 3]}});
}
MODELC_KERNEL(matmul)

/// Each block sums one row, of as many elements as it has threads.
extern "C" __global__ void sumRows(const float *in_, float *out_, long long withBarrier) {
  const Global<const float> in(in_, "in", gridDim.x * blockDim.x);
  const Global<float> out(out_, "out", gridDim.x);
  MODELC_SHARED(float, warpSums, 32);
  const int thread = threadIdx.x, lane = thread % 32, warps = blockDim.x / 32;

  float sum = in.load(blockIdx.x * blockDim.x + thread);
  for (int mask = 16; mask > 0; mask /= 2)
    sum += shuffleXor(sum, mask);
  if (lane == 0)
    warpSums.store(thread / 32, sum);
  if (withBarrier)
    __syncthreads();
  if (thread >= 32)
    return;
  sum = lane < warps ? warpSums.load(lane) : 0.0f;
  for (int mask = 16; mask > 0; mask /= 2)
    sum += shuffleXor(sum, mask);
  if (thread == 0)
    out.store(blockIdx.x, sum);
}
MODELC_KERNEL(sumRows)

/// Copies with a thread for each element, and no guard.
extern "C" __global__ void __launch_bounds__(64)
    copy(const float *in_, float *out_, long long count, long long shift) {
  const Global<const float> in(in_, "in", count);
  const Global<float> out(out_, "out", count);
  const long long index = blockIdx.x * blockDim.x + threadIdx.x;
  out.store(index + shift, in.load(index));
}
MODELC_KERNEL(copy)

extern "C" __global__ void copyVector(const float *in_, float *out_, long long count,
                                      long long index) {
  const Global<const float> in(in_, "in", count);
  const Global<float> out(out_, "out", 4);
  out.store(0, in.load<4>(index));
}
MODELC_KERNEL(copyVector)

/// Only block 0 writes its shared array, but every block reads it.
extern "C" __global__ void readShared(float *out_, long long index) {
  const Global<float> out(out_, "out", gridDim.x);
  MODELC_SHARED(float, scratch, 4);
  if (blockIdx.x == 0)
    scratch.store(0, Vec<float, 4>{});
  out.store(blockIdx.x, scratch.load(index));
}
MODELC_KERNEL(readShared)

/// Every thread writes its number to the same place.
extern "C" __global__ void race(int *out_) {
  const Global<int> out(out_, "out", 1);
  out.store(0, blockIdx.x * blockDim.x + threadIdx.x);
}
MODELC_KERNEL(race)

extern "C" __global__ void barrierBelow(long long limit) {
  if (threadIdx.x < limit)
    __syncthreads();
}
MODELC_KERNEL(barrierBelow)

extern "C" __global__ void twoBarriers(long long limit) {
  if (threadIdx.x < limit)
    __syncthreads();
  else
    __syncthreads();
}
MODELC_KERNEL(twoBarriers)

extern "C" __global__ void shuffleBelow(long long limit, long long mask) {
  if (threadIdx.x < limit)
    shuffleXor(0, mask);
}
MODELC_KERNEL(shuffleBelow)

/// Swaps values of the narrowest and the widest types between neighbouring lanes.
extern "C" __global__ void swapLanes(signed char *bytes_, double *doubles_) {
  const Global<signed char> bytes(bytes_, "bytes", 32);
  const Global<double> doubles(doubles_, "doubles", 32);
  const int lane = threadIdx.x;
  bytes.store(lane, shuffleXor(static_cast<signed char>(-lane), 1));
  doubles.store(lane, shuffleXor(lane + 0.1, 1));
}
MODELC_KERNEL(swapLanes)

extern "C" __global__ void divide(long long *out_, long long dividend, long long divisor) {
  const Global<long long> out(out_, "out", 1);
  out.store(0, dividend / divisor);
}
MODELC_KERNEL(divide)

extern "C" __global__ void mathematics(float *out_, double x) {
  const Global<float> out(out_, "out", 4);
  out.store(0, Vec<float, 4>{{erff(x), static_cast<float>(pow(x, 3.0)), rintf(x * 5),
                              bitCast<float>(max(min(0x40000000, 0x40400000), 0))}});
}
MODELC_KERNEL(mathematics)
