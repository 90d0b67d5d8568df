// Sends one context's kernel launches and copies to a CUDA stream, and owns its GPU memory.
#pragma once

#include "runtime/core/program.h"
#include "runtime/cuda/cuda_graphs.h"
#include "runtime/cuda/move_kernel.h"
#include "runtime/cuda/pinned_staging.h"

namespace modelc::runtime {

/// Every method but the destructor needs the CUDA context to be current.
class CudaQueue : public HeapAllocated {
public:
  explicit CudaQueue(const CudaDevice &device)
      : device(device), driver(device.driver()), graphs(device), pinned(driver) {}
  ~CudaQueue();

  Status open(ModelcError *error);

  /// Sends a run's work to the caller's stream, or to the queue's own if that is null.
  Status beginRun(void *callerStream, ModelcError *error);
  /// Ends a run that leaves its work on the stream, so that any thread may wait for it.
  Status leaveRunning(ModelcError *error);
  /// Called on each trip of a loop, it keeps the host from getting far ahead of the GPU, since a
  /// cancelled run must still wait for all that it has queued.
  Status limitBacklog(ModelcError *error);
  Status reserve(CudaBuffer &buffer, int64_t bytes, ModelcError *error);
  /// Waits for the work that may be using it. Needs no current context.
  void release(CudaBuffer &buffer);
  Status reserveArena(int64_t bytes, ModelcError *error) { return reserve(arena, bytes, error); }
  Status reserveStaging(int64_t bytes, ModelcError *error) {
    return reserve(staging, bytes, error);
  }
  char *arenaData() const { return arena.data(); }
  char *stagingData() const { return staging.data(); }
  int32_t *statusWord() const { return reinterpret_cast<int32_t *>(status.data()); }
  uint32_t *counters() const { return reinterpret_cast<uint32_t *>(status.data()) + 1; }

  /// The launch is held back until flush(), which all the functions below call.
  Status launch(const LaunchList::Launch &launch, const int64_t *arguments, ModelcError *error);
  /// Likewise. It joins the launch before it, if that is of moves that it does not conflict with.
  Status move(int64_t kernel, const Move &move, ModelcError *error);
  Status flush(ModelcError *error);
  /// Drops the launches that are held back.
  void discard() { pending.clear(); }
  /// The stream, for someone who is about to put work on it.
  Status lendStream(void *&lent, ModelcError *error);
  /// Enqueues a copy with at least one end on the GPU. Unless it `isPinned`, a source on the host
  /// is free again at once. A destination on the host is filled by synchronize().
  Status copy(void *to, int64_t toDevice, const void *from, int64_t fromDevice, int64_t bytes,
              ModelcError *error, bool isPinned = false);
  Status synchronize(ModelcError *error);
  /// Synchronizes, then reads the status word and clears it.
  Status finish(int32_t &statusValue, ModelcError *error);

private:
  Status switchTo(CudaStream next, ModelcError *error);
  bool isCapturing() const;
  void markBusy() { busy = hasNewWork = true; }
  Status launchOneByOne(ModelcError *error);
  Status takePinned(int64_t bytes, void *destination, void *&piece, ModelcError *error);
  Status waitForStream(ModelcError *error);
  Status clearStatus(ModelcError *error);
  Status enqueued(CudaResult result, const char *action, ModelcError *error);

  const CudaDevice &device;
  const CudaDriver &driver;
  CudaStream ownStream = nullptr;
  CudaStream stream = nullptr;
  /// Whether `stream` may hold unfinished work of ours.
  bool busy = false;
  /// Orders one stream after another.
  CudaEvent handover = nullptr;
  /// Where the stream ended when limitBacklog last waited, and what has happened since.
  CudaEvent checkpoint = nullptr;
  bool hasNewWork = false;
  int64_t tripsSinceCheckpoint = 0;
  CudaBuffer arena;
  CudaBuffer staging;
  /// The status word, and then the counters.
  CudaBuffer status;
  LaunchList pending;
  GraphCache graphs;
  PinnedStaging pinned;
};

} // namespace modelc::runtime
