// A C++20 interface to any library that modelc compiles, in this one header. It wraps runtime.h:
// handles release themselves, tensors are spans with a shape, and a failure throws modelc::Error.
#ifndef MODELC_MODELC_HPP
#define MODELC_MODELC_HPP

#include "modelc/runtime.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// The inline namespace lets one program hold code that was built with different releases of this.
namespace modelc::inline v1 {

class Error : public std::runtime_error {
public:
  Error(ModelcStatus status, const std::string &message)
      : std::runtime_error(message), code(status) {}

  /// Such as MODELC_INVALID_TENSOR.
  ModelcStatus status() const { return code; }

private:
  ModelcStatus code;
};

using Shape = std::vector<int64_t>;

/// The C++ types that are a tensor's elements. A `char` is a byte of a string.
template <class T>
concept Element = std::is_integral_v<T> || std::is_same_v<T, float> || std::is_same_v<T, double>;

template <Element T> constexpr DLDataType dataTypeOf() {
  constexpr uint8_t code = std::is_same_v<T, bool>                            ? kDLBool
                           : std::is_floating_point_v<T>                      ? kDLFloat
                           : std::is_unsigned_v<T> || std::is_same_v<T, char> ? kDLUInt
                                                                              : kDLInt;
  return {code, 8 * sizeof(T), 1};
}

namespace detail {

/// Calls a function of the C interface, whose last parameter is the error.
template <class Function, class... Arguments> void call(Function function, Arguments... arguments) {
  ModelcError error;
  if (const ModelcStatus status = function(arguments..., &error); status != MODELC_OK)
    throw Error(status, error.message);
}

inline std::string toString(const Shape &shape) {
  std::string text;
  for (const int64_t extent : shape)
    text += (text.empty() ? "" : ",") + std::to_string(extent);
  return "[" + text + "]";
}

/// Elements of under eight bits take a byte each.
inline size_t byteCount(DLDataType type, const Shape &shape) {
  size_t bytes = std::ranges::count(shape, 0) > 0 ? 0 : (type.bits + 7U) / 8;
  for (const int64_t extent : shape)
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes))
      throw Error(MODELC_INVALID_TENSOR, "no tensor can have the shape " + toString(shape));
  return bytes;
}

inline const char *nullIfEmpty(const std::string &text) {
  return text.empty() ? nullptr : text.c_str();
}

} // namespace detail

/// Takes the place of an output whose shape depends on the data.
inline constexpr DLTensor noTensor{nullptr, {kDLCPU, 0}, 0, {}, nullptr, nullptr, 0};

/// A dense, row-major tensor that owns its elements, in host memory.
class Tensor {
public:
  /// Of zeros.
  Tensor(DLDataType elementType, Shape shape)
      : type(elementType), extents(std::move(shape)), storage(detail::byteCount(type, extents)) {}

  DLDataType dataType() const { return type; }
  const Shape &shape() const { return extents; }

  /// For types that C++ lacks, such as float16.
  std::span<std::byte> bytes() & { return storage; }
  std::span<const std::byte> bytes() const & { return storage; }

  /// Throws unless `T` is the tensor's type.
  template <Element T> std::span<T> elements() & { return spanOf<T>(bytes()); }
  template <Element T> std::span<const T> elements() const & { return spanOf<const T>(bytes()); }

  /// A span would outlive a temporary tensor.
  void bytes() const && = delete;
  template <Element T> void elements() const && = delete;

private:
  template <class T, class Byte> std::span<T> spanOf(std::span<Byte> all) const {
    constexpr DLDataType wanted = dataTypeOf<std::remove_const_t<T>>();
    if (wanted.code != type.code || wanted.bits != type.bits)
      throw Error(MODELC_INVALID_TENSOR, "the tensor's elements are not of the type asked for");
    return {reinterpret_cast<T *>(all.data()), all.size() / sizeof(T)};
  }

  DLDataType type;
  Shape extents;
  std::vector<std::byte> storage;
};

/// A tensor in memory that the caller owns, and keeps alive during the call.
template <bool IsWritable> class View {
  template <class T> using Target = std::conditional_t<IsWritable, T, const T>;

public:
  /// Of a span, a vector or an array, which must have just as many elements as the shape.
  template <std::ranges::contiguous_range Range, Element T = std::ranges::range_value_t<Range>>
    requires std::is_convertible_v<Range &&, std::span<Target<T>>>
  View(Range &&elements, Shape shape)
      : View(std::as_bytes(std::span<const T>(elements)), dataTypeOf<T>(), std::move(shape)) {}

  View(Target<Tensor> &tensor) : View(tensor.bytes(), tensor.dataType(), tensor.shape()) {}

  /// Of anything else, such as GPU memory or float16. The shape is not copied.
  View(const DLTensor &tensor) : described(tensor) {}

  /// Valid as long as this view is.
  DLTensor toDlpack() const {
    DLTensor tensor = described;
    if (!extents.empty())
      tensor.shape = const_cast<int64_t *>(extents.data());
    return tensor;
  }

private:
  View(std::span<const std::byte> bytes, DLDataType type, Shape shape) : extents(std::move(shape)) {
    if (bytes.size() != detail::byteCount(type, extents))
      throw Error(MODELC_INVALID_TENSOR, std::to_string(bytes.size() * 8 / type.bits) +
                                             " elements do not have the shape " +
                                             detail::toString(extents));
    described.data = const_cast<std::byte *>(bytes.data());
    described.ndim = static_cast<int32_t>(extents.size());
    described.dtype = type;
  }

  DLTensor described = noTensor;
  Shape extents;
};

using Input = View<false>;
using Output = View<true>;

/// An input, output or state. Its strings live as long as the library is loaded.
struct Port {
  std::string_view name;
  DLDataType dataType;
  /// -1 where an axis is dynamic.
  Shape shape;
  std::vector<ModelcAxis> axes;
  /// Where a buffer is used without a copy.
  DLDeviceType device;
  /// Whether the data decides its shape.
  bool isOwnedByContext;
  bool isString;
};

/// A compiled NAME.so. Describing it needs neither a GPU nor the CPU that it was built for.
/// Copies share it.
class Library {
public:
  using EntryPoint = const ModelcApi *(*)(uint32_t);

  /// One that the program is linked with: pass NAME_get_api.
  explicit Library(EntryPoint entryPoint) : table(entryPoint(MODELC_ABI_VERSION)) {
    if (!table)
      throw Error(MODELC_INVALID_ARGUMENT, "the library is older than this header");
  }

  /// Loads a file. It stays loaded while any copy, model or context of it lives.
  static Library open(const std::filesystem::path &file) {
    // Given a bare name, dlopen would search the system's folders.
    void *opened = dlopen((std::filesystem::path(".") / file).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!opened)
      throw Error(MODELC_INVALID_ARGUMENT, std::string("cannot load ") + dlerror());
    std::shared_ptr<void> handle(opened, dlclose);
    void *entryPoint = dlsym(opened, "modelc_get_api");
    if (!entryPoint)
      throw Error(MODELC_INVALID_ARGUMENT, file.string() + " was not compiled by modelc");
    Library library(reinterpret_cast<EntryPoint>(entryPoint));
    library.handle = std::move(handle);
    return library;
  }

  std::string_view name() const { return table->name(); }
  /// Empty where there is no operating system.
  std::string_view graphJson() const { return table->graph_json() ? table->graph_json() : ""; }
  std::vector<Port> inputs() const { return ports(MODELC_INPUT); }
  std::vector<Port> outputs() const { return ports(MODELC_OUTPUT); }
  std::vector<Port> states() const { return ports(MODELC_STATE); }

  const ModelcApi &api() const { return *table; }

private:
  std::vector<Port> ports(ModelcSide side) const {
    std::vector<Port> all;
    for (size_t index = 0; index < table->port_count(side); ++index) {
      ModelcPort port{};
      port.size = sizeof port;
      detail::call(table->describe_port, side, index, &port);
      std::vector<ModelcAxis> axes(static_cast<size_t>(port.rank));
      Shape shape;
      for (ModelcAxis &axis : axes) {
        axis.size = sizeof axis;
        detail::call(table->describe_axis, side, index, shape.size(), &axis);
        shape.push_back(axis.extent);
      }
      all.push_back({port.name, port.dtype, std::move(shape), std::move(axes),
                     static_cast<DLDeviceType>(port.device_type), port.owned_by_context != 0,
                     port.is_string != 0});
    }
    return all;
  }

  const ModelcApi *table;
  std::shared_ptr<void> handle;
};

struct ModelOptions {
  int64_t cudaDevice = 0;
  /// Empty: it lies beside the library.
  std::string weightsFile{};
  /// Empty: the best that this machine can run.
  std::string cpuLevel{};
};

/// A library with its weights ready. Copies share them, and any number of threads may use one.
class Model {
public:
  explicit Model(Library library, const ModelOptions &options = {}) : loaded(std::move(library)) {
    const ModelcModelOptions given{sizeof given, options.cudaDevice,
                                   detail::nullIfEmpty(options.weightsFile),
                                   detail::nullIfEmpty(options.cpuLevel)};
    ModelcModel *created = nullptr;
    detail::call(loaded.api().create_model, &given, &created);
    // The deleter holds the library, whose code it calls.
    model.reset(created, [kept = loaded](ModelcModel *last) { kept.api().release_model(last); });
  }
  explicit Model(Library::EntryPoint entryPoint, const ModelOptions &options = {})
      : Model(Library(entryPoint), options) {}

  const Library &library() const { return loaded; }
  ModelcModel *handle() const { return model.get(); }

private:
  Library loaded;
  std::shared_ptr<ModelcModel> model;
};

struct ContextOptions {
  /// Counting the caller's. 0: as many as the process may use.
  int64_t threads = 0;
};

struct RunOptions {
  /// For random operators.
  uint64_t seed = 0;
  /// Zero: none. This and `cancel` end a run with MODELC_STOPPED.
  std::chrono::duration<double> timeout{};
  /// Any thread may make it other than 0.
  const std::atomic<int32_t> *cancel = nullptr;
  /// A cudaStream_t. A run on GPU buffers may then return before the GPU is done; see wait().
  void *cudaStream = nullptr;
};

/// A workspace, threads and states. One thread at a time may use it; contexts run concurrently.
/// Tensors come in the order of the ports.
class Context {
public:
  explicit Context(const Model &model, const ContextOptions &options = {})
      : outputPorts(model.library().outputs()), context(nullptr, {model}) {
    const ModelcContextOptions given{sizeof given, options.threads};
    ModelcContext *created = nullptr;
    detail::call(api().create_context, model.handle(), &given, &created);
    context.reset(created);
  }

  /// Returns all outputs, in new tensors.
  std::vector<Tensor> run(const std::vector<Input> &inputs, const RunOptions &options = {}) {
    std::vector<Tensor> results;
    results.reserve(outputPorts.size());
    for (const Port &port : outputPorts)
      results.emplace_back(port.dataType,
                           port.isOwnedByContext ? Shape{0} : outputShape(inputs, results.size()));
    runInto(inputs, {results.begin(), results.end()}, options);
    for (size_t index = 0; index < results.size(); ++index)
      if (outputPorts[index].isOwnedByContext)
        results[index] = ownedOutput(index);
    return results;
  }

  /// Fills the caller's buffers. The entry of an output that the context owns is ignored.
  void runInto(const std::vector<Input> &inputs, const std::vector<Output> &outputs,
               const RunOptions &options = {}) {
    static_assert(sizeof *options.cancel == sizeof(int32_t));
    ModelcRunOptions given{};
    given.size = sizeof given;
    given.seed = options.seed;
    given.timeout_seconds = options.timeout.count();
    given.cancel = reinterpret_cast<const volatile int32_t *>(options.cancel);
    given.cuda_stream = options.cudaStream;
    detail::call(api().run, handle(), describe(inputs, inputTensors), inputs.size(),
                 describe(outputs, outputTensors), outputs.size(), &given);
  }

  /// -1 where the data decides.
  Shape outputShape(const std::vector<Input> &inputs, size_t index) {
    Shape shape(index < outputPorts.size() ? outputPorts[index].shape.size() : 1);
    detail::call(api().output_shape, handle(), describe(inputs, inputTensors), inputs.size(), index,
                 shape.data());
    return shape;
  }

  /// A copy of an output of the last run, whose shape the data decided.
  Tensor ownedOutput(size_t index) {
    DLTensor owned = noTensor;
    detail::call(api().owned_output, handle(), index, &owned);
    Tensor copy(owned.dtype, Shape(owned.shape, owned.shape + owned.ndim));
    std::copy_n(static_cast<const std::byte *>(owned.data), copy.bytes().size(),
                copy.bytes().data());
    return copy;
  }

  /// Waits for the runs on a CUDA stream, and throws if one of them met a bad index.
  void wait() { detail::call(api().wait, handle()); }

  void resetState() { detail::call(apiWithStates().reset_state, handle()); }
  /// Keeps the first `length` positions of the states that grow.
  void truncateState(int64_t length) {
    detail::call(apiWithStates().truncate_state, handle(), length);
  }
  int64_t stateLength() {
    int64_t length = 0;
    detail::call(apiWithStates().state_length, handle(), &length);
    return length;
  }

  /// A copy.
  Tensor state(const std::string &name) {
    const std::vector<Port> states = model().library().states();
    const auto port = std::ranges::find(states, name, &Port::name);
    if (port == states.end())
      throw Error(MODELC_INVALID_ARGUMENT, "the model has no state '" + name + "'");
    Shape shape = port->shape;
    detail::call(api().state_shape, handle(), name.c_str(), shape.data());
    Tensor copy(port->dataType, std::move(shape));
    const Output view(copy);
    const DLTensor tensor = view.toDlpack();
    detail::call(api().get_state, handle(), name.c_str(), &tensor);
    return copy;
  }

  void setState(const std::string &name, const Input &value) {
    const DLTensor tensor = value.toDlpack();
    detail::call(apiWithStates().set_state, handle(), name.c_str(), &tensor);
  }

  const Model &model() const { return context.get_deleter().model; }
  /// For what only the C interface has.
  ModelcContext *handle() const { return context.get(); }

private:
  struct Release {
    Model model;
    void operator()(ModelcContext *handle) const { model.library().api().release_context(handle); }
  };

  const ModelcApi &api() const { return model().library().api(); }

  const ModelcApi &apiWithStates() const {
    if (api().size <= offsetof(ModelcApi, set_state))
      throw Error(MODELC_INVALID_ARGUMENT, "the library is too old for states; compile it again");
    return api();
  }

  template <class Views>
  static const DLTensor *describe(const Views &views, std::vector<DLTensor> &tensors) {
    tensors.clear();
    for (const auto &view : views)
      tensors.push_back(view.toDlpack());
    return tensors.data();
  }

  std::vector<Port> outputPorts;
  /// Kept between calls, so that a run with the same views allocates nothing.
  std::vector<DLTensor> inputTensors, outputTensors;
  std::unique_ptr<ModelcContext, Release> context;
};

} // namespace modelc::inline v1

#endif
