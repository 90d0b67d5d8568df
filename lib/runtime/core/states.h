// The tensors that a context keeps from run to run, such as a key/value cache.
#pragma once

#include "runtime/core/buffers.h"
#include "runtime/core/growing_buffers.h"

namespace modelc::runtime {

/// A state is seen as rows that each hold the positions along its growing axis, with room for more.
/// Methods that move data need the CUDA context to be current.
class States : Immovable {
public:
  struct SavedRows {
    const int64_t *offsets;
    const char *rows;
    int64_t count;
    int64_t length;
  };

  struct Slot {
    int64_t *extents;
    /// What they will be if the run succeeds.
    int64_t *nextExtents;
    /// How many positions a row of its buffer has room for.
    int64_t capacity;
    /// False after a reset, until a run or the caller gives it a value.
    bool hasValue;
    bool isReplaced;
    SavedRows saved;
  };

  /// `gpu` is null if the program does not use one.
  Status initialize(CudaQueue *gpu, ModelcError *error);
  /// Must come before the queue is destroyed.
  void release() { buffers.release(); }
  void *const *addresses() const { return buffers.addresses(); }

  /// Its type and shape, valid until the next call. A state that has no value yet takes its dynamic
  /// extents from `symbols`, or else 0.
  DLTensor describe(int64_t state, const int64_t *symbols = nullptr);
  /// Whether any has an axis that grows, and the leading state's extent there.
  bool anyGrows() const { return leading >= 0; }
  int64_t length() const;

  /// Makes room for a run that leaves these extents, and sets the capacities among the symbols.
  Status beginRun(const int64_t *nextExtents, int64_t *symbols, ModelcError *error);
  /// See modelcKeepState and modelcNoteSavedRows.
  Status keep(int64_t state, const void *data, const int64_t *extents, ModelcError *error);
  void noteSavedRows(int64_t state, const int64_t *offsets, const void *rows, int64_t count,
                     int64_t length);
  void commit();
  /// Puts back what a failed run has overwritten.
  Status rollBack();

  void reset();
  Status truncate(int64_t length, ModelcError *error);
  /// The buffer has the state's shape.
  Status read(int64_t state, const Buffer &to, ModelcError *error);
  Status write(int64_t state, const Buffer &from, const int64_t *extents, ModelcError *error);

private:
  Status makeRoom(int64_t state, int64_t capacity, ModelcError *error);
  Status reserve(int64_t buffer, const int64_t *extents, int64_t capacity, ModelcError *error);
  Status copyRows(int64_t state, const Buffer &to, int64_t capacity, ModelcError *error);
  Status fillWithZeros(const Buffer &to, ModelcError *error);
  Status restore(int64_t state);
  void switchBuffers(int64_t state);
  Buffer bufferAt(int64_t buffer, int64_t bytes = 0) const;

  GpuPointer<CudaQueue> queue;
  /// Two for each state.
  GrowingBuffers buffers;
  Array<Slot> slots;
  Array<int64_t> allExtents;
  /// The first that grows by appending, as a sliding window does not, or else the first that grows.
  int64_t leading = -1;
};

} // namespace modelc::runtime
