#include "runtime/cuda/cuda_queue.h"

#include "runtime/core/text.h"
#include "runtime/linux/libc.h"

namespace modelc::runtime {
namespace {

/// Room for about 1,500 launches. A longer sequence becomes several graphs.
constexpr int64_t pendingWords = 16 << 10;
constexpr int64_t statusWords = 1 + cudaCounterCount;
constexpr int64_t mostBlocks = INT32_MAX;
/// Makes the cost of a checkpoint small beside that of even the shortest trips.
constexpr int64_t tripsPerCheckpoint = 32;

} // namespace

CudaQueue::~CudaQueue() {
  device.whileCurrent(nullptr, [&] {
    synchronize(nullptr);
    arena.release(driver);
    staging.release(driver);
    status.release(driver);
    pinned.release();
    graphs.clear();
    if (handover)
      driver.cuEventDestroy_v2(handover);
    if (checkpoint)
      driver.cuEventDestroy_v2(checkpoint);
    if (ownStream)
      driver.cuStreamDestroy_v2(ownStream);
    return MODELC_OK;
  });
}

Status CudaQueue::open(ModelcError *error) {
  // A blocking stream, so that it waits for inputs that the caller made on the default stream.
  MODELC_TRY(driver.check(driver.cuStreamCreate(&ownStream, 0), "create a CUDA stream", error));
  stream = ownStream;
  MODELC_TRY(driver.check(driver.cuEventCreate(&handover, cudaUntimedEvent), "create a CUDA event",
                          error));
  MODELC_TRY(driver.check(driver.cuEventCreate(&checkpoint, cudaUntimedEvent),
                          "create a CUDA event", error));
  MODELC_TRY(pending.allocate(pendingWords, error));
  MODELC_TRY(pinned.makeRoom(sizeof(int32_t), error));
  MODELC_TRY(status.reserve(driver, statusWords * sizeof(int32_t), error));
  return clearStatus(error);
}

Status CudaQueue::beginRun(void *callerStream, ModelcError *error) {
  graphs.age();
  tripsSinceCheckpoint = 0;
  return switchTo(callerStream ? static_cast<CudaStream>(callerStream) : ownStream, error);
}

Status CudaQueue::leaveRunning(ModelcError *error) {
  const bool isTiedToThread = addressOf(stream) == cudaPerThreadStream && !isCapturing();
  return isTiedToThread ? switchTo(ownStream, error) : MODELC_OK;
}

/// Nothing else orders two streams, and the work on both uses the same arena.
Status CudaQueue::switchTo(CudaStream next, ModelcError *error) {
  if (busy && next != stream) {
    const char *action = "order the run after the context's last";
    MODELC_TRY(driver.check(driver.cuEventRecord(handover, stream), action, error));
    MODELC_TRY(driver.check(driver.cuStreamWaitEvent(next, handover, 0), action, error));
  }
  stream = next;
  return MODELC_OK;
}

bool CudaQueue::isCapturing() const {
  int status = 0;
  return driver.cuStreamIsCapturing(stream, &status) == 0 && status != 0;
}

/// The work since the checkpoint is still queued after the wait, so the GPU is not left idle.
Status CudaQueue::limitBacklog(ModelcError *error) {
  if (++tripsSinceCheckpoint < tripsPerCheckpoint || !busy || !hasNewWork)
    return MODELC_OK;
  tripsSinceCheckpoint = 0;
  hasNewWork = false;
  if (isCapturing())
    return MODELC_OK;
  const char *action = "wait for a loop's earlier trips";
  MODELC_TRY(driver.check(driver.cuEventSynchronize(checkpoint), action, error));
  return driver.check(driver.cuEventRecord(checkpoint, stream), action, error);
}

Status CudaQueue::reserve(CudaBuffer &buffer, int64_t bytes, ModelcError *error) {
  if (buffer.holds(bytes))
    return MODELC_OK;
  MODELC_TRY(synchronize(error));
  return buffer.reserve(driver, bytes, error);
}

void CudaQueue::release(CudaBuffer &buffer) {
  device.whileCurrent(nullptr, [&] {
    // A failure is sticky, so the run's next wait reports it.
    busy = synchronize(nullptr) != MODELC_OK;
    buffer.release(driver);
    return MODELC_OK;
  });
}

Status CudaQueue::launch(const LaunchList::Launch &launch, const int64_t *arguments,
                         ModelcError *error) {
  if (launch.blocks == 0)
    return MODELC_OK;
  if (launch.blocks > mostBlocks)
    return fail(error, MODELC_CUDA_FAILED,
                "these inputs take {} blocks of GPU threads in one kernel, and CUDA allows {}; "
                "run a smaller batch",
                launch.blocks, mostBlocks);
  if (launch.argumentCount > LaunchList::mostArguments)
    return fail(error, MODELC_CUDA_FAILED, "cannot launch {} with {} blocks and {} arguments",
                modelcProgram.cudaKernelNames[launch.kernel], launch.blocks, launch.argumentCount);
  while (!pending.append(launch, arguments))
    MODELC_TRY(flush(error));
  return MODELC_OK;
}

Status CudaQueue::move(int64_t kernel, const Move &move, ModelcError *error) {
  const int64_t blocks = roundUp(move.bytes, bytesPerMovingBlock) / bytesPerMovingBlock;
  Move moves[movesPerLaunch] = {};
  LaunchList::Launch *last = pending.last();
  if (last && last->kernel == kernel && last->blocks + blocks <= mostBlocks) {
    libc::memcpy(moves, last->arguments(), sizeof moves);
    for (Move &earlier : moves) {
      if (earlier.bytes == 0) {
        earlier = move;
        libc::memcpy(last->arguments(), moves, sizeof moves);
        last->blocks += blocks;
        return MODELC_OK;
      }
      if (earlier.conflictsWith(move))
        break;
    }
  }
  constexpr int64_t words = movesPerLaunch * sizeof(Move) / sizeof(int64_t);
  int64_t arguments[words] = {};
  libc::memcpy(arguments, &move, sizeof move);
  return launch({kernel, blocks, threadsPerMovingBlock, words}, arguments, error);
}

Status CudaQueue::flush(ModelcError *error) {
  if (pending.size() == 0)
    return MODELC_OK;
  markBusy();
  // If the driver refuses a graph, the launches themselves either work or say what is wrong.
  const bool isReplayed = pending.size() > 1 && graphs.replay(pending, stream);
  const Status result = isReplayed ? MODELC_OK : launchOneByOne(error);
  pending.clear();
  return result;
}

Status CudaQueue::launchOneByOne(ModelcError *error) {
  void *parameters[LaunchList::mostArguments];
  for (const auto *launch = pending.begin(); launch != pending.end(); launch = launch->next()) {
    const CudaKernelNode node = launch->describe(device, parameters);
    if (const CudaResult result =
            driver.cuLaunchKernel(node.function, node.grid[0], 1, 1, node.block[0], 1, 1,
                                  node.sharedBytes, stream, parameters, nullptr))
      return driver.check(
          result, Text().append("launch {}", modelcProgram.cudaKernelNames[launch->kernel]).get(),
          error);
  }
  return MODELC_OK;
}

Status CudaQueue::lendStream(void *&lent, ModelcError *error) {
  markBusy();
  lent = stream;
  return flush(error);
}

Status CudaQueue::takePinned(int64_t bytes, void *destination, void *&piece, ModelcError *error) {
  while (!(piece = pinned.take(bytes, destination))) {
    MODELC_TRY(waitForStream(error));
    MODELC_TRY(pinned.makeRoom(bytes, error));
  }
  return MODELC_OK;
}

Status CudaQueue::copy(void *to, int64_t toDevice, const void *from, int64_t fromDevice,
                       int64_t bytes, ModelcError *error, bool isPinned) {
  if (bytes == 0)
    return MODELC_OK;
  MODELC_TRY(flush(error));
  if (toDevice == fromDevice)
    return enqueued(driver.cuMemcpyDtoDAsync_v2(addressOf(to), addressOf(from), bytes, stream),
                    "copy within the GPU", error);

  const bool isUpload = fromDevice == Host;
  char *host = static_cast<char *>(isUpload ? const_cast<void *>(from) : to);
  const CudaAddress gpu = addressOf(isUpload ? to : from);
  for (int64_t done = 0, length = 0; done < bytes; done += length) {
    length = isPinned ? bytes : min(bytes - done, PinnedStaging::largestPiece);
    void *piece = host;
    if (!isPinned)
      MODELC_TRY(takePinned(length, isUpload ? nullptr : host + done, piece, error));
    if (!isPinned && isUpload)
      libc::memcpy(piece, host + done, length);
    MODELC_TRY(isUpload ? enqueued(driver.cuMemcpyHtoDAsync_v2(gpu + done, piece, length, stream),
                                   "copy to the GPU", error)
                        : enqueued(driver.cuMemcpyDtoHAsync_v2(piece, gpu + done, length, stream),
                                   "copy from the GPU", error));
  }
  return MODELC_OK;
}

Status CudaQueue::synchronize(ModelcError *error) {
  pinned.forgetDemand();
  return waitForStream(error);
}

Status CudaQueue::waitForStream(ModelcError *error) {
  const Status flushed = flush(error);
  if (!busy)
    return flushed;
  busy = false;
  const CudaResult result = driver.cuStreamSynchronize(stream);
  pinned.collect(result == 0);
  return flushed != MODELC_OK ? flushed : driver.check(result, "finish the work on the GPU", error);
}

Status CudaQueue::finish(int32_t &statusValue, ModelcError *error) {
  statusValue = 0;
  const Status copied = modelcProgram.indexErrors ? copy(&statusValue, Host, status.data(), Cuda,
                                                         sizeof statusValue, error)
                                                  : MODELC_OK;
  // Wait even after a failure, or a staged copy could later be written to memory that has been
  // freed.
  const Status waited = synchronize(copied == MODELC_OK ? error : nullptr);
  const Status finished = copied == MODELC_OK ? waited : copied;
  // The caller may now destroy its stream.
  stream = ownStream;
  return finished == MODELC_OK && statusValue != 0 ? clearStatus(error) : finished;
}

Status CudaQueue::clearStatus(ModelcError *error) {
  MODELC_TRY(enqueued(driver.cuMemsetD32Async(status.address(), 0, statusWords, stream),
                      "clear GPU memory", error));
  return synchronize(error);
}

Status CudaQueue::enqueued(CudaResult result, const char *action, ModelcError *error) {
  markBusy();
  return driver.check(result, action, error);
}

} // namespace modelc::runtime
