// Schedules the threads of a simulated block, and detects those that diverge at a barrier or a warp
// instruction.
#pragma once

#include "cuda/simulator/kernel_abi.h"
#include "cuda/simulator/simulator.h"

#include <algorithm>
#include <cstdint>

namespace modelc::cuda::simulation {

/// Why a thread's turn ended.
struct Stop {
  /// Shuffle and the kinds after it synchronize only the warp.
  enum class Kind : uint8_t { Exit, Barrier, Shuffle, MatrixInstruction };

  Kind kind = Kind::Exit;
  int line = 0;

  bool operator==(const Stop &) const = default;
};

/// A thread runs until it must wait, and a warp goes through all its shuffles before the next warp
/// starts. So threads drift as far apart as CUDA allows, and a missing barrier changes the result.
class Turns {
public:
  /// What the end of a turn brings about.
  enum class Event : uint8_t { None, BlockExits };

  Turns(unsigned threads, ThreadOrder order)
      : threads(threads), forward(order == ThreadOrder::Forward), running(firstOfBlock()) {}

  unsigned current() const { return running; }

  /// Ends the current thread's turn. Throws a DriverError if its stop diverges from its peers'.
  Event end(Stop stop) {
    meet(warpStop, stop, firstOfWarp());
    if (running != lastOfWarp())
      return passOn();
    if (stop.kind >= Stop::Kind::Shuffle) {
      running = firstOfWarp();
      return Event::None;
    }

    if (firstOfWarp() == firstOfBlock())
      blockStop = stop;
    meet(blockStop, stop, firstOfBlock());
    if (running != lastOfBlock())
      return passOn();
    running = firstOfBlock();
    return stop.kind == Stop::Kind::Exit ? Event::BlockExits : Event::None;
  }

private:
  unsigned warpBottom() const { return running / lanesPerWarp * lanesPerWarp; }
  unsigned warpTop() const { return std::min(warpBottom() + lanesPerWarp, threads) - 1; }
  unsigned firstOfWarp() const { return forward ? warpBottom() : warpTop(); }
  unsigned lastOfWarp() const { return forward ? warpTop() : warpBottom(); }
  unsigned firstOfBlock() const { return forward ? 0 : threads - 1; }
  unsigned lastOfBlock() const { return forward ? threads - 1 : 0; }

  Event passOn() {
    running = forward ? running + 1 : running - 1;
    return Event::None;
  }

  /// The group's first thread sets where the group stops. Any other stop is a divergence.
  void meet(Stop &groupStop, Stop stop, unsigned leader) const {
    if (running == leader)
      groupStop = stop;
    else if (stop != groupStop)
      failDivergence(stop, groupStop, leader);
  }

  [[noreturn]] static void failDivergence(Stop stop, Stop leaderStop, unsigned leader);

  unsigned threads;
  bool forward;
  unsigned running;
  Stop warpStop;
  Stop blockStop;
};

} // namespace modelc::cuda::simulation
