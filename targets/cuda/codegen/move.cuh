/// Copies within the GPU, 16 bytes for each thread. Unlike a copy by the driver, it can be one more
/// kernel in a CUDA graph.
extern "C" __global__ void move_bytes(unsigned char *__restrict__ to_,
                                      const unsigned char *__restrict__ from_, long long bytes) {
  const Global<unsigned char> to(to_, "to", bytes);
  const Global<const unsigned char> from(from_, "from", bytes);
  const long long first = (long long)blockIdx.x * blockDim.x * 16;
  if (((long long)to_ | (long long)from_ | bytes) % 16 == 0) {
    if (const long long i = first + (threadIdx.x * 16); i < bytes)
      to.store(i, from.load<16>(i));
    return;
  }
  for (int round = 0; round < 16; ++round)
    if (const long long i = first + (round * blockDim.x) + threadIdx.x; i < bytes)
      to.store(i, from.load(i));
}
MODELC_KERNEL(move_bytes)
