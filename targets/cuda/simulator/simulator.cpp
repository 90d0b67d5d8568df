#include "cuda/simulator/simulator.h"

#include "cuda/simulator/driver.h"
#include "cuda/simulator/shared_library.h"

#include <mutex>
#include <new>

namespace modelc::embedded {
std::string_view simulatorStandIn();
std::string_view simulatorCublasStandIn();
} // namespace modelc::embedded

namespace modelc::cuda {

using namespace simulation;

namespace {

/// A library that forwards to a DriverApi while this exists.
///
/// The loader matches a name against the SONAMEs of loaded libraries before it searches the disk,
/// so a model that opens that name gets this library.
class StandIn {
public:
  StandIn(const char *name, std::string_view contents, DriverApi &target)
      : library(dlopen(name, RTLD_NOW | RTLD_NOLOAD)) {
    if (!library) {
      const TemporaryDirectory folder;
      writeFile(folder / name, contents);
      library = openLibrary(folder / name);
    }
    binding = findVariable<DriverApi *>(library, "modelcSimulatedDriver");
    if (!binding)
      return;
    invariant(*binding == nullptr, "only one CUDA simulator may exist at a time");
    *binding = &target;
  }
  StandIn(const StandIn &) = delete;
  StandIn &operator=(const StandIn &) = delete;
  ~StandIn() {
    if (binding)
      *binding = nullptr;
  }

  /// False if the process has loaded NVIDIA's library of that name.
  bool isInPlace() const { return binding != nullptr; }

private:
  SharedLibrary library;
  DriverApi **binding = nullptr;
};

} // namespace

/// Connects the stand-in libraries to a Driver. Calls take turns, and errors become results.
class Simulator::Installation final : public DriverApi {
public:
  Installation(const Path &source, const SimulatorOptions &options)
      : driver(source, options), cuda("libcuda.so.1", embedded::simulatorStandIn(), *this),
        cublas("libcublas.so.13", embedded::simulatorCublasStandIn(), *this) {
    if (!cuda.isInPlace())
      throw environmentError("cannot simulate a GPU: this process has loaded the NVIDIA driver");
  }

  // NOLINTBEGIN(bugprone-macro-parentheses)
#define MODELC_GUARD(name, parameters, arguments)                                                  \
  Result name parameters noexcept override {                                                       \
    return guarded([&] { driver.name arguments; });                                                \
  }
  MODELC_DRIVER_FUNCTIONS(MODELC_GUARD)
#undef MODELC_GUARD
#define MODELC_GUARD(name, parameters, arguments)                                                  \
  runtime::CublasStatus name parameters noexcept override {                                        \
    auto status = runtime::CublasStatus::ExecutionFailed;                                          \
    guarded([&] { status = driver.name arguments; });                                              \
    return status;                                                                                 \
  }
  MODELC_CUBLAS_FUNCTIONS(MODELC_GUARD)
#undef MODELC_GUARD
  // NOLINTEND(bugprone-macro-parentheses)

  std::mutex mutex;
  Driver driver;

private:
  template <class Call> Result guarded(Call call) {
    const std::scoped_lock lock(mutex);
    try {
      call();
      return Result::Success;
    } catch (const DriverError &error) {
      driver.explain(error.result, error.what());
      return error.result;
    } catch (const std::bad_alloc &) {
      return Result::OutOfMemory;
    }
  }

  StandIn cuda;
  StandIn cublas;
};

Simulator::Simulator(const Path &source, const SimulatorOptions &options)
    : installation(std::make_unique<Installation>(source, options)) {}

Simulator::~Simulator() = default;

void Simulator::useSource(const Path &source) {
  const std::scoped_lock lock(installation->mutex);
  installation->driver.useSource(source);
}

void Simulator::setOrder(ThreadOrder order) {
  const std::scoped_lock lock(installation->mutex);
  installation->driver.setOrder(order);
}

SimulatorStatistics Simulator::statistics() const {
  const std::scoped_lock lock(installation->mutex);
  return installation->driver.statistics();
}

AccessReports Simulator::accessReports() const {
  const std::scoped_lock lock(installation->mutex);
  return installation->driver.accessReports();
}

} // namespace modelc::cuda
