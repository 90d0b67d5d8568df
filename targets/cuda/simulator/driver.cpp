#include "cuda/simulator/driver.h"

#include "cuda/simulator/grid.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace modelc::cuda::simulation {
namespace {

constexpr int driverVersion = 13000; // CUDA 13.0
constexpr unsigned maxBlocks = std::numeric_limits<int>::max();

void requireHostMemory(const void *pointer) {
  require(pointer != nullptr, "the host pointer is null");
  require(!DeviceMemory::isDeviceAddress(reinterpret_cast<DeviceAddress>(pointer)),
          "the host pointer is a device address");
}

const char *nameOf(Result result) {
  switch (result) {
#define MODELC_CASE(name, nvidiaName, value)                                                       \
  case Result::name:                                                                               \
    return #nvidiaName;
    MODELC_DRIVER_RESULTS(MODELC_CASE)
#undef MODELC_CASE
  }
  throw DriverError(Result::InvalidValue, "{} is not a known result", std::to_underlying(result));
}

int valueOf(DeviceAttribute attribute, Architecture architecture) {
  switch (attribute) {
  case DeviceAttribute::MaxThreadsPerBlock:
  case DeviceAttribute::MaxBlockDimX:
    return maxThreadsPerBlock;
  case DeviceAttribute::MaxGridDimX:
    return maxBlocks;
  case DeviceAttribute::WarpSize:
    return lanesPerWarp;
  case DeviceAttribute::ComputeCapabilityMajor:
    return architecture.majorVersion();
  case DeviceAttribute::ComputeCapabilityMinor:
    return architecture.minorVersion();
  }
  throw DriverError(Result::InvalidValue, "device attribute {} is not simulated",
                    std::to_underlying(attribute));
}

void checkGeometry(const Kernel &kernel, unsigned blocks, unsigned threads) {
  if (blocks < 1 || blocks > maxBlocks)
    throw DriverError(Result::InvalidValue, "kernel '{}' takes 1 to {} blocks, not {}", kernel.name,
                      maxBlocks, blocks);
  const unsigned maxThreads = std::min(kernel.maxThreads, maxThreadsPerBlock);
  if (threads < 1 || threads > maxThreads)
    throw DriverError(Result::InvalidValue, "kernel '{}' takes 1 to {} threads per block, not {}",
                      kernel.name, maxThreads, threads);
}

std::vector<Word> copyParameters(const Kernel &kernel, void *const *parameters) {
  std::vector<Word> words(kernel.parameterCount);
  for (size_t i = 0; i < words.size(); ++i) {
    if (!parameters || !parameters[i])
      throw DriverError(Result::InvalidValue, "kernel '{}' lacks parameter {}", kernel.name, i);
    std::memcpy(&words[i], parameters[i], sizeof(Word));
  }
  return words;
}

} // namespace

Driver::Driver(const Path &source, const SimulatorOptions &options)
    : architecture(parseArchitecture(options.architecture)), order(options.order),
      tracesAccesses(options.tracesAccesses) {
  useSource(source);
}

// Errors

void Driver::explain(Result result, std::string diagnosis) {
  latestDiagnosis[result] = diagnoses.insert(std::move(diagnosis)).first->c_str();
}

void Driver::cuGetErrorName(Result result, const char **name) {
  output(name) = nullptr;
  *name = nameOf(result);
}

void Driver::cuGetErrorString(Result result, const char **text) {
  cuGetErrorName(result, text);
  if (latestDiagnosis.contains(result))
    *text = latestDiagnosis[result];
}

// The device

void Driver::requireInitialized() const {
  if (!initialized)
    throw DriverError(Result::NotInitialized, "cuInit has not been called");
}

void Driver::requireDevice(int device) const {
  requireInitialized();
  if (device != 0)
    throw DriverError(Result::InvalidDevice, "there is no device {}, only device 0", device);
}

void Driver::cuInit(unsigned flags) {
  require(flags == 0, "the flags must be 0");
  initialized = true;
}

void Driver::cuDriverGetVersion(int *version) { output(version) = driverVersion; }

void Driver::cuDeviceGetCount(int *count) {
  requireInitialized();
  output(count) = 1;
}

void Driver::cuDeviceGet(int *device, int ordinal) {
  requireDevice(ordinal);
  output(device) = ordinal;
}

void Driver::cuDeviceGetAttribute(int *value, DeviceAttribute attribute, int device) {
  requireDevice(device);
  output(value) = valueOf(attribute, architecture);
}

// Contexts

Driver::Context &Driver::currentContext() {
  requireInitialized();
  const std::vector<ContextHandle> &stack = contextStacks[std::this_thread::get_id()];
  if (stack.empty())
    throw DriverError(Result::InvalidContext, "no context is current on this thread");
  if (!primary || stack.back() != primary->handle)
    throw DriverError(Result::InvalidContext, "the current context has been released");
  if (primary->fault)
    throw DriverError(*primary->fault);
  return *primary;
}

void Driver::cuDevicePrimaryCtxRetain(ContextHandle *handle, int device) {
  requireDevice(device);
  ContextHandle &retained = output(handle);
  if (!primary)
    primary = Context{.handle = newHandle<ContextHandle>()};
  ++primary->users;
  retained = primary->handle;
}

void Driver::cuDevicePrimaryCtxRelease_v2(int device) {
  requireDevice(device);
  if (!primary)
    throw DriverError(Result::InvalidContext, "the primary context is not retained");
  if (--primary->users == 0)
    primary.reset();
}

void Driver::cuCtxPushCurrent_v2(ContextHandle handle) {
  requireInitialized();
  if (!primary || handle != primary->handle)
    throw DriverError(Result::InvalidContext, "this is not a live context");
  contextStacks[std::this_thread::get_id()].push_back(handle);
}

void Driver::cuCtxPopCurrent_v2(ContextHandle *handle) {
  requireInitialized();
  std::vector<ContextHandle> &stack = contextStacks[std::this_thread::get_id()];
  if (stack.empty())
    throw DriverError(Result::InvalidContext, "no context is current on this thread");
  if (handle)
    *handle = stack.back();
  stack.pop_back();
}

// Modules

void Driver::cuModuleLoadData(ModuleHandle *module, const void *image) {
  Context &context = currentContext();
  require(image != nullptr, "the image is null");
  checkImage(image, architecture);
  output(module) = newHandle<ModuleHandle>();
  context.modules[*module] = kernels;
}

void Driver::cuModuleUnload(ModuleHandle module) {
  Context &context = currentContext();
  if (context.modules.erase(module) == 0)
    throw DriverError(Result::InvalidHandle, "this is not a loaded module");
  std::erase_if(context.functions,
                [&](const auto &entry) { return entry.second.module == module; });
}

void Driver::cuModuleGetFunction(FunctionHandle *function, ModuleHandle module, const char *name) {
  Context &context = currentContext();
  if (!context.modules.contains(module))
    throw DriverError(Result::InvalidHandle, "this is not a loaded module");
  require(name != nullptr, "the kernel's name is null");
  const KernelLibrary &library = *context.modules.at(module);
  const Kernel *kernel = library.find(name);
  if (!kernel)
    throw DriverError(Result::NotFound, "{} has no kernel '{}'", library.fileName(), name);
  output(function) = newHandle<FunctionHandle>();
  context.functions[*function] = {module, kernel};
}

void Driver::cuFuncSetAttribute(FunctionHandle function, FunctionAttribute attribute, int value) {
  Context &context = currentContext();
  if (!context.functions.contains(function))
    throw DriverError(Result::InvalidHandle, "this is not a function of a loaded module");
  require(attribute == FunctionAttribute::MaxDynamicSharedBytes, "the attribute is not simulated");
  if (value < 0 || value > architecture.mostSharedBytes())
    throw DriverError(Result::InvalidValue,
                      "a block of sm_{} has at most {} bytes of shared memory", architecture.number,
                      architecture.mostSharedBytes());
  context.functions.at(function).mostSharedBytes = value;
}

// Memory. Freeing waits for all streams, as it does on a GPU, so queued work may hold host
// pointers.

std::byte *Driver::Context::locate(const char *role, DeviceAddress address, size_t bytes) const {
  if (std::byte *data = memory.find(address, bytes))
    return data;
  throw DriverError(Result::InvalidValue, "the {} {}", role, memory.explainMiss(address, bytes));
}

bool Driver::Context::isPinned(const void *pointer) const {
  const auto after = pinnedMemory.upper_bound(pointer);
  return after != pinnedMemory.begin() &&
         pointer < std::prev(after)->second.data() + std::prev(after)->second.size();
}

void Driver::cuMemAlloc_v2(DeviceAddress *address, size_t bytes) {
  Context &context = currentContext();
  context.refuseWhileCapturing("allocating");
  DeviceAddress &allocated = output(address);
  allocated = context.memory.allocate(bytes);
  ++counts.allocations;
  ++counts.unfreedAllocations;
}

void Driver::cuMemFree_v2(DeviceAddress address) {
  Context &context = currentContext();
  context.finish();
  context.memory.free(address);
  --counts.unfreedAllocations;
}

void Driver::cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
  constexpr unsigned knownFlags = 0b111; // Portable, mapped and write-combined.
  Context &context = currentContext();
  require((flags & ~knownFlags) == 0, "unknown flags");
  context.refuseWhileCapturing("allocating");
  Allocation allocation(bytes);
  output(pointer) = allocation.data();
  context.pinnedMemory.emplace(*pointer, std::move(allocation));
  ++counts.allocations;
  ++counts.unfreedAllocations;
}

void Driver::cuMemFreeHost(void *pointer) {
  Context &context = currentContext();
  context.finish();
  require(context.pinnedMemory.erase(pointer) == 1, "the pointer is not from cuMemHostAlloc");
  --counts.unfreedAllocations;
}

void Driver::cuMemcpyHtoDAsync_v2(DeviceAddress to, const void *from, size_t bytes,
                                  StreamHandle stream) {
  Context &context = currentContext();
  if (bytes == 0)
    return;
  requireHostMemory(from);
  counts.pageableCopies += !context.isPinned(from);
  std::byte *destination = context.locate("destination", to, bytes);
  context.submit(stream, [=] { std::memcpy(destination, from, bytes); });
}

void Driver::cuMemcpyDtoHAsync_v2(void *to, DeviceAddress from, size_t bytes, StreamHandle stream) {
  Context &context = currentContext();
  if (bytes == 0)
    return;
  requireHostMemory(to);
  counts.pageableCopies += !context.isPinned(to);
  const std::byte *source = context.locate("source", from, bytes);
  context.submit(stream, [=] { std::memcpy(to, source, bytes); });
}

void Driver::cuMemcpyDtoDAsync_v2(DeviceAddress to, DeviceAddress from, size_t bytes,
                                  StreamHandle stream) {
  Context &context = currentContext();
  if (bytes == 0)
    return;
  std::byte *destination = context.locate("destination", to, bytes);
  const std::byte *source = context.locate("source", from, bytes);
  require(to + bytes <= from || from + bytes <= to, "the source and the destination overlap");
  context.submit(stream, [=] { std::memcpy(destination, source, bytes); });
}

void Driver::cuMemsetD32Async(DeviceAddress to, unsigned value, size_t count, StreamHandle stream) {
  Context &context = currentContext();
  if (count == 0)
    return;
  require(to % sizeof value == 0, "the destination is not aligned to 4 bytes");
  require(count <= std::numeric_limits<size_t>::max() / sizeof value, "the count is too large");
  auto *words =
      reinterpret_cast<unsigned *>(context.locate("destination", to, count * sizeof value));
  context.submit(stream, [=] { std::fill_n(words, count, value); });
}

// Streams

Stream Driver::Context::stream(StreamHandle handle) const {
  constexpr uintptr_t legacyStream = 1; // Another name for the null stream.
  constexpr uintptr_t perThreadStream = 2;
  if (reinterpret_cast<uintptr_t>(handle) <= legacyStream)
    return {};
  if (reinterpret_cast<uintptr_t>(handle) == perThreadStream)
    return {.kind = Stream::Kind::Blocking, .thread = std::this_thread::get_id()};
  if (!streams.contains(handle))
    throw DriverError(Result::InvalidHandle, "this is not a live stream");
  return streams.at(handle);
}

void Driver::Context::finish(std::optional<WorkQueue::Mark> until) {
  refuseWhileCapturing("waiting");
  try {
    if (until)
      queue.finish(*until);
    else
      queue.finishAll();
  } catch (const DriverError &error) {
    fault = error;
    throw;
  }
}

void Driver::cuStreamCreate(StreamHandle *stream, unsigned flags) {
  constexpr unsigned nonBlocking = 1;
  Context &context = currentContext();
  require(flags <= nonBlocking, "unknown flags");
  output(stream) = newHandle<StreamHandle>();
  context.streams[*stream] = {.kind = flags == nonBlocking ? Stream::Kind::NonBlocking
                                                           : Stream::Kind::Blocking,
                              .id = reinterpret_cast<uintptr_t>(*stream)};
}

void Driver::cuStreamDestroy_v2(StreamHandle stream) {
  // This does not wait: the stream's work stays in the queue.
  if (currentContext().streams.erase(stream) == 0)
    throw DriverError(Result::InvalidHandle, "this is not a live stream");
}

void Driver::cuStreamSynchronize(StreamHandle stream) {
  Context &context = currentContext();
  ++counts.synchronizations;
  context.finish(context.queue.mark(context.stream(stream)));
}

// Events

std::optional<WorkQueue::Mark> &Driver::Context::event(EventHandle handle) {
  if (!events.contains(handle))
    throw DriverError(Result::InvalidHandle, "this is not a live event");
  return events.at(handle);
}

void Driver::cuEventCreate(EventHandle *event, unsigned flags) {
  constexpr unsigned knownFlags = 0b11; // Blocking, and without timing.
  Context &context = currentContext();
  require((flags & ~knownFlags) == 0, "unknown flags");
  context.events[output(event) = newHandle<EventHandle>()] = std::nullopt;
}

void Driver::cuEventDestroy_v2(EventHandle event) {
  if (currentContext().events.erase(event) == 0)
    throw DriverError(Result::InvalidHandle, "this is not a live event");
}

void Driver::cuEventRecord(EventHandle event, StreamHandle stream) {
  Context &context = currentContext();
  require(!context.captures.contains(stream), "events in a capture are not simulated");
  context.event(event) = context.queue.mark(context.stream(stream));
}

void Driver::cuEventSynchronize(EventHandle event) {
  Context &context = currentContext();
  if (const std::optional<WorkQueue::Mark> recorded = context.event(event))
    context.finish(recorded);
}

void Driver::cuStreamWaitEvent(StreamHandle stream, EventHandle event, unsigned flags) {
  Context &context = currentContext();
  require(flags == 0, "the flags must be 0");
  require(!context.captures.contains(stream), "events in a capture are not simulated");
  const Stream waiter = context.stream(stream);
  if (const std::optional<WorkQueue::Mark> recorded = context.event(event))
    context.queue.enqueueWait(waiter, *recorded);
}

// Launches

std::function<WorkQueue::Work(bool)> Driver::workOf(const KernelNode &node) {
  Context &context = currentContext();
  if (!context.functions.contains(node.function))
    throw DriverError(Result::InvalidHandle, "this is not a function of a loaded module");
  const Function &function = context.functions.at(node.function);
  const Kernel &kernel = *function.kernel;
  require(node.grid[1] == 1 && node.grid[2] == 1 && node.block[1] == 1 && node.block[2] == 1,
          "only one-dimensional launches are simulated");
  if (node.sharedBytes > function.mostSharedBytes)
    throw DriverError(Result::InvalidValue,
                      "kernel '{}' may take {} bytes of dynamic shared memory, not {}", kernel.name,
                      function.mostSharedBytes, node.sharedBytes);
  require(node.extra == nullptr, "parameters in `extra` are not simulated");
  checkGeometry(kernel, node.grid[0], node.block[0]);

  const Launch given{
      &kernel, node.grid[0], node.block[0],   copyParameters(kernel, node.parameters),
      order,   architecture, node.sharedBytes};
  return [this, &context, given, library = context.modules.at(function.module)](bool startsEarly) {
    Launch launch = given;
    launch.startsEarly = startsEarly;
    return [this, &context, launch, library] {
      const bool isTraced = tracesAccesses && !reports.contains(launch.kernel->name);
      ++counts.kernelsRun;
      runGrid(launch, *library, context.memory, stacks,
              isTraced ? &reports[launch.kernel->name] : nullptr);
    };
  };
}

void Driver::cuLaunchKernel(FunctionHandle function, unsigned gridX, unsigned gridY, unsigned gridZ,
                            unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                            StreamHandle stream, void **parameters, void **extra) {
  currentContext().submit(stream, workOf({function,
                                          {gridX, gridY, gridZ},
                                          {blockX, blockY, blockZ},
                                          sharedBytes,
                                          parameters,
                                          extra})(false));
  ++counts.launches;
}

} // namespace modelc::cuda::simulation
