/// One block's part of a copy: 16 bytes for each thread. Returns the block's number among those of
/// the later copies, which is negative if it has done its part.
__device__ inline long long moveBlock(long long block, unsigned char *to_,
                                      const unsigned char *from_, long long bytes) {
  constexpr int threads = 128, perBlock = threads * 16;
  const long long first = block * perBlock;
  if (block >= 0 && first < bytes) {
    const Global<unsigned char> to(to_, "to", bytes);
    const Global<const unsigned char> from(from_, "from", bytes);
    if (((long long)to_ | (long long)from_ | bytes) % 16 != 0) {
      for (int round = 0; round < 16; ++round)
        if (const long long i = first + (round * threads) + threadIdx.x; i < bytes)
          to.store(i, from.load(i));
    } else if (const long long i = first + (threadIdx.x * 16); i < bytes) {
      to.store(i, from.load<16>(i));
    }
  }
  return block - ((bytes + perBlock - 1) / perBlock);
}

/// Makes up to four copies within the GPU. Unlike a copy by the driver, it can be one more kernel
/// in a CUDA graph.
extern "C" __global__ void move_bytes(unsigned char *to0, const unsigned char *from0,
                                      long long bytes0, unsigned char *to1,
                                      const unsigned char *from1, long long bytes1,
                                      unsigned char *to2, const unsigned char *from2,
                                      long long bytes2, unsigned char *to3,
                                      const unsigned char *from3, long long bytes3) {
#ifdef MODELC_DEPENDENT_LAUNCH
  awaitPreviousKernel();
#endif
  long long block = moveBlock(blockIdx.x, to0, from0, bytes0);
  block = moveBlock(block, to1, from1, bytes1);
  block = moveBlock(block, to2, from2, bytes2);
  moveBlock(block, to3, from3, bytes3);
}
MODELC_KERNEL(move_bytes)
