// Pinned (page-locked) host memory through which copies are staged, since the GPU can reach only
// such memory directly.
#pragma once

#include "runtime/cuda/cuda_driver.h"

namespace modelc::runtime {

/// A bump allocator: pieces are handed out in order, and all are freed once the stream is idle.
class PinnedStaging : Immovable {
public:
  /// A longer copy goes in pieces, so that the GPU takes one while the next is staged.
  static constexpr int64_t largestPiece = 2 << 20;

  explicit PinnedStaging(const CudaDriver &driver) : driver(driver) {}

  /// Null if the stream must first be idle, and makeRoom() called. On collect(), what the piece
  /// then holds is copied to `destination`, if that is not null.
  void *take(int64_t bytes, void *destination);
  /// Grows to hold what has been asked for since the last forgetDemand(), and these bytes too.
  Status makeRoom(int64_t bytes, ModelcError *error);
  /// Takes all pieces back. They only hold their data if the stream `succeeded`.
  void collect(bool succeeded);
  void forgetDemand() { demand = 0; }
  void release();

private:
  struct Piece;
  static int64_t roomFor(int64_t bytes);

  const CudaDriver &driver;
  char *start = nullptr;
  int64_t capacity = 0;
  int64_t used = 0;
  int64_t demand = 0;
};

} // namespace modelc::runtime
