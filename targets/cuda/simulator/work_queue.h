// Simulates CUDA streams and events. Queued work runs as late as CUDA allows, so that a missing
// wait gives wrong results.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

namespace modelc::cuda::simulation {

struct Stream {
  /// Work on the default stream and work on blocking streams wait for each other.
  enum class Kind : uint8_t { Default, Blocking, NonBlocking };

  Kind kind = Kind::Default;
  uintptr_t id = 0;
  /// Set for a thread's own default stream.
  std::thread::id thread;

  bool operator==(const Stream &) const = default;
};

/// The pending work of all streams.
class WorkQueue {
public:
  using Work = std::function<void()>;

  /// A place in a stream, which is what an event holds.
  struct Mark {
    Stream stream;
    /// Work that was enqueued before the mark has smaller numbers.
    int64_t number;
  };

  void enqueue(Stream stream, Work work);
  /// Makes the stream's later work come after the mark.
  void enqueueWait(Stream stream, Mark mark);
  /// Where the stream ends now.
  Mark mark(Stream stream) const { return {stream, nextNumber}; }

  /// Runs the stream's work up to the mark, and only as much of the others' as must come before it.
  void finish(Mark mark);
  void finishAll();

private:
  struct Entry {
    Stream stream;
    int64_t number;
    Work work;
    std::optional<Mark> awaited;
  };

  std::vector<Entry> pending;
  int64_t nextNumber = 0;
};

} // namespace modelc::cuda::simulation
