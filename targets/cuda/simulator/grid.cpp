#include "cuda/simulator/grid.h"

#include "cuda/simulator/access_trace.h"
#include "cuda/simulator/async_copies.h"
#include "cuda/simulator/driver_error.h"
#include "cuda/simulator/tensor_cores.h"
#include "cuda/simulator/turns.h"

#include <boost/context/fiber.hpp>

#include <array>
#include <new>
#include <optional>

namespace modelc::cuda::simulation {
namespace {

using Fiber = boost::context::fiber;

/// Runs blocks one after another. A fiber runs thread after thread until one of them has to wait,
/// and only then is another fiber made: a kernel that never synchronizes needs just one.
class Grid final : public Machine {
public:
  Grid(const Launch &launch, const KernelLibrary &library, const DeviceMemory &memory,
       StackPool &stacks, AccessReport *report)
      : launch(launch), library(library), memory(memory), stacks(stacks), report(report),
        state(library.threadState()), turns(launch.threads, launch.order), copies(launch.threads),
        hasAwaited(launch.threads), shared(launch.dynamicSharedBytes), waiting(launch.threads) {}

  void run() {
    state.machine = this;
    state.gridDim.x = launch.blocks;
    state.blockDim.x = launch.threads;
    state.threadIdx.x = turns.current();
    startBlock();
    switchTo(newFiber(), launcher);
    if (fault)
      throw DriverError(*fault);
  }

  void *locate(const void *pointer, const char *tensor, long long elements, int elementBytes,
               int line) override {
    if (isEarly())
      failAt(Result::LaunchFailed, line, "'{}' is used before the previous kernel has ended",
             tensor);
    if (elements == 0)
      return nullptr;
    const auto address = reinterpret_cast<DeviceAddress>(pointer);
    size_t bytes = 0;
    if (__builtin_mul_overflow(elements, elementBytes, &bytes))
      failAt(Result::IllegalAddress, line, "'{}' has {} elements", tensor, elements);
    std::byte *data = memory.find(address, bytes);
    if (!data)
      failAt(Result::IllegalAddress, line, "'{}' {}", tensor, memory.explainMiss(address, bytes));
    if ((address & (elementBytes - 1)) != 0)
      failAt(Result::MisalignedAddress, line, "'{}' is misaligned for its {}-byte elements", tensor,
             elementBytes);
    return data;
  }

  void *locateShared(long long offset, long long bytes, const char *array, int line) override {
    if (offset + bytes > std::ssize(shared))
      failAt(Result::IllegalAddress, line,
             "'{}' ends at byte {} of dynamic shared memory, but the launch has {}", array,
             offset + bytes, shared.size());
    return shared.data() + offset;
  }

  void awaitPreviousKernel() override { hasAwaited[turns.current()] = true; }

  void barrier(int line) override { wait({Stop::Kind::Barrier, line}); }

  Word shuffleXor(Word value, int mask, int line) override {
    if (mask < 0 || mask >= lanesPerWarp)
      failAt(Result::LaunchFailed, line, "the shuffle's mask {} reaches outside the warp", mask);
    const unsigned lane = laneInFullWarp("a shuffle", line);
    offered[lane] = value;
    if (lane == lastLane())
      shuffled = offered;
    wait({Stop::Kind::Shuffle, line});
    return shuffled[lane ^ mask];
  }

  void copyAsync(void *to, const void *from) override {
    AsyncCopies &own = copies[turns.current()];
    own.start(to, from);
    if (launch.architecture.number < 80) {
      own.commit();
      own.await(0);
    }
  }
  void commitCopies() override { copies[turns.current()].commit(); }
  void awaitCopies(int pendingGroups) override { copies[turns.current()].await(pendingGroups); }

  void loadMatrices(const void *row, bool transposes, unsigned *words, int line) override {
    requireArchitecture(75, "ldmatrix", line);
    const unsigned lane = laneInFullWarp("ldmatrix", line);
    matrixLoads[lane] = {row, words};
    syncWarp(lane, line, false, [&] { simulation::loadMatrices(matrixLoads, transposes); });
  }

  void multiply(OperandType type, const unsigned (&operands)[6], void *sums, int line) override {
    const bool isOnTuring = type != OperandType::Tf32 && type != OperandType::BFloat16;
    requireArchitecture(isOnTuring ? 75 : 80, "this kind of mma", line);
    const unsigned lane = laneInFullWarp("mma", line);
    products[lane] = {std::to_array(operands), sums};
    syncWarp(lane, line, true, [&] { multiplyMatrices(products, type); });
  }

  void trace(Access access, int line) override { accesses->note(turns.current(), access, line); }

  void failAccess(const BadAccess &access, int line) override {
    const bool inside =
        access.index >= 0 && access.index <= access.tensorElements - access.elements;
    failAt(inside ? Result::MisalignedAddress : Result::IllegalAddress, line,
           "{} {} of {} bytes at index {} of '{}', which has {} elements",
           inside ? "misaligned" : "out-of-bounds", access.verb,
           access.elements * access.elementBytes, access.index, access.tensor,
           access.tensorElements);
  }

  void failDivision(int line) override {
    failAt(Result::LaunchFailed, line, "integer division by zero");
  }

private:
  /// Unwinds the running thread, up to runThreads.
  template <class... Args>
  [[noreturn]] void failAt(Result result, int line, fmt::format_string<Args...> format,
                           Args &&...args) const {
    throw DriverError(result, "{} ({}:{})", fmt::format(format, std::forward<Args>(args)...),
                      library.fileName(), line);
  }

  bool isEarly() const { return launch.startsEarly && !hasAwaited[turns.current()]; }

  void requireArchitecture(int first, const char *instruction, int line) const {
    if (launch.architecture.number < first)
      failAt(Result::LaunchFailed, line, "{} needs sm_{}, but this is sm_{}", instruction, first,
             launch.architecture.number);
  }

  unsigned laneInFullWarp(const char *instruction, int line) const {
    if ((turns.current() | (lanesPerWarp - 1)) >= launch.threads)
      failAt(Result::LaunchFailed, line, "{} needs a full warp, but the block has {} threads",
             instruction, launch.threads);
    return turns.current() % lanesPerWarp;
  }

  unsigned lastLane() const { return launch.order == ThreadOrder::Forward ? lanesPerWarp - 1 : 0; }

  /// The last lane to arrive does the work, once it is known that all are at the same instruction.
  template <class Work>
  [[gnu::always_inline]] void syncWarp(unsigned lane, int line, bool multiplies, Work work) {
    wait({Stop::Kind::MatrixInstruction, line}, multiplies, [&] {
      if (lane == lastLane())
        work();
    });
  }

  void startBlock() {
    const bool forward = launch.order == ThreadOrder::Forward;
    state.blockIdx.x = forward ? finishedBlocks : launch.blocks - 1 - finishedBlocks;
    ++state.blockSerial;
    poison(shared.data(), shared.size());

    if (accesses)
      accesses->addTo(*report);
    accesses.reset();
    state.isTraced = report && (finishedBlocks == 0 || finishedBlocks == launch.blocks / 2 ||
                                finishedBlocks == launch.blocks - 1);
    if (state.isTraced)
      accesses.emplace(launch.threads);
  }

  void endTurn(Stop stop) {
    const Turns::Event event = turns.end(stop);
    state.threadIdx.x = turns.current();
    if (event == Turns::Event::BlockExits) {
      ++finishedBlocks;
      startBlock();
    }
  }

  /// Returns when it is the calling thread's turn again. This and switchTo are inlined because the
  /// processor mispredicts every return that follows a switch.
  template <class Action = void (*)()>
  [[gnu::always_inline]] void
  wait(Stop stop, bool multiplies = false, Action beforeSwitching = [] {}) {
    const unsigned thread = turns.current();
    if (accesses)
      accesses->noteSync(thread, multiplies);
    endTurn(stop);
    beforeSwitching();
    if (turns.current() == thread)
      return;
    Fiber &next = waiting[turns.current()];
    if (!next)
      next = newFiber();
    switchTo(std::move(next), waiting[thread]);
  }

  /// A fiber's main function. Returns the fiber to switch to when it ends.
  Fiber runThreads() {
    try {
      while (finishedBlocks < launch.blocks) {
        if (Fiber &next = waiting[turns.current()])
          return std::move(next);
        launch.kernel->runThread(launch.parameters.data());
        if (copies[turns.current()].arePending())
          throw DriverError(Result::LaunchFailed,
                            "the thread exits before it has awaited its copies");
        // The next kernel would take the end of this one for that of all before it.
        if (isEarly())
          throw DriverError(Result::LaunchFailed,
                            "the thread exits before the previous kernel has ended");
        hasAwaited[turns.current()] = false;
        endTurn({Stop::Kind::Exit});
      }
    } catch (const DriverError &error) {
      record(error.result, error.what());
    } catch (const std::bad_alloc &) {
      record(Result::OutOfMemory, "the host has no room for this thread's stack");
    }
    return std::move(launcher);
  }

  void record(Result result, const char *cause) {
    fault = DriverError(result, "kernel '{}', block {}, thread {}: {}", launch.kernel->name,
                        state.blockIdx.x, state.threadIdx.x, cause);
  }

  Fiber newFiber() {
    return {std::allocator_arg, stacks.lender(), [this](Fiber &&previous) {
              park(std::move(previous));
              return runThreads();
            }};
  }

  /// Suspends the running fiber into `slot`. Only the fiber switched to gets a handle on it, so
  /// that one does the storing.
  [[gnu::always_inline]] void switchTo(Fiber &&next, Fiber &slot) {
    parkingSlot = &slot;
    park(std::move(next).resume());
  }

  void park(Fiber &&previous) {
    if (previous) // It is empty if that fiber has ended.
      *parkingSlot = std::move(previous);
  }

  const Launch &launch;
  const KernelLibrary &library;
  const DeviceMemory &memory;
  StackPool &stacks;
  AccessReport *report;
  ThreadState &state;

  Turns turns;
  unsigned finishedBlocks = 0;
  std::optional<DriverError> fault;

  /// A lane may offer its next value before the others have read this one, hence two copies.
  std::array<Word, lanesPerWarp> offered{};
  std::array<Word, lanesPerWarp> shuffled{};
  std::array<MatrixLoad, lanesPerWarp> matrixLoads{};
  std::array<MatrixProduct, lanesPerWarp> products{};
  /// By thread.
  std::vector<AsyncCopies> copies;
  std::vector<bool> hasAwaited;
  std::vector<std::byte> shared;
  std::optional<AccessTrace> accesses;

  Fiber launcher;
  /// By thread; empty unless it is in the middle of the kernel.
  std::vector<Fiber> waiting;
  Fiber *parkingSlot = nullptr;
};

} // namespace

void runGrid(const Launch &launch, const KernelLibrary &library, const DeviceMemory &memory,
             StackPool &stacks, AccessReport *report) {
  Grid(launch, library, memory, stacks, report).run();
}

} // namespace modelc::cuda::simulation
