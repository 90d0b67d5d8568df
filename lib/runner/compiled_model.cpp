#include "runner/compiled_model.h"

#include "ir/tensor/dlpack_types.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

std::vector<DLTensor> viewsOf(std::span<const Tensor> tensors) {
  const auto views = tensors | std::views::transform(dlpackView);
  return {views.begin(), views.end()};
}

/// Keeps an observer's exception from unwinding through the library.
struct Observation {
  static int32_t notify(void *self, const ModelcCall *call) {
    Observation &observation = *static_cast<Observation *>(self);
    try {
      observation.observer(*call);
      return 0;
    } catch (...) {
      observation.failure = std::current_exception();
      return 1;
    }
  }

  const CompiledModel::Observer &observer;
  std::exception_ptr failure;
};

} // namespace

CompiledModel::Binding::Binding(std::vector<Tensor> inputs, std::vector<Tensor> outputs)
    : inputs(std::move(inputs)), outputs(std::move(outputs)), inputViews(viewsOf(this->inputs)),
      outputViews(viewsOf(this->outputs)) {}

CompiledModel::CompiledModel(const Path &path, const ModelOptions &options)
    : CompiledModel(CompiledLibrary(path), options) {}

CompiledModel::CompiledModel(CompiledLibrary library, const ModelOptions &options)
    : loaded(std::move(library)), options(options), context(nullptr, loaded.api().release_context) {
  const ModelcApi &api = loaded.api();
  ModelcModel *model = nullptr;
  const ModelcModelOptions modelOptions = {.size = sizeof modelOptions,
                                           .cpu_level = options.cpuLevel ? options.cpuLevel->c_str()
                                                                         : nullptr};
  check(api.create_model(&modelOptions, &model, &error));
  const ModelcContextOptions contextOptions = {sizeof contextOptions, options.threads};
  const ModelcStatus status =
      api.create_context(model, &contextOptions, std::out_ptr(context), &error);
  // The context keeps the model alive.
  api.release_model(model);
  check(status);
}

std::vector<Tensor> CompiledModel::run(std::span<const Tensor> inputs, const Observer &observer) {
  const Binding binding = bind(inputs);
  run(binding, observer);
  std::vector<Tensor> outputs = binding.outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (loaded.outputs()[i].isOwned) {
      DLTensor owned{.device = {kDLCPU, 0}};
      check(loaded.api().owned_output(context.get(), i, &owned, &error));
      outputs[i] = Tensor(outputs[i].dtype(), {owned.shape, owned.shape + owned.ndim});
      std::copy_n(static_cast<const std::byte *>(owned.data), outputs[i].bytes().size(),
                  outputs[i].mutableBytes().begin());
    }
    if (loaded.outputs()[i].isString)
      outputs[i] = outputs[i].asStrings();
  }
  return outputs;
}

CompiledModel::Binding CompiledModel::bind(std::span<const Tensor> given) {
  std::vector<Tensor> inputs(given.begin(), given.end());
  for (auto [port, tensor] : std::views::zip(loaded.inputs(), inputs))
    tensor = fittedTo(port, tensor).aligned();
  const std::vector<DLTensor> views = viewsOf(inputs);
  std::vector<Tensor> outputs;
  for (const PortInfo &port : loaded.outputs()) {
    Extents extents(port.axes.size());
    check(loaded.api().output_shape(context.get(), views.data(), views.size(), outputs.size(),
                                    extents.data(), &error));
    if (port.isOwned)
      extents = {0};
    // All ones is a NaN, so an element that the model fails to write stands out.
    std::ranges::fill(outputs.emplace_back(port.dtype, extents).mutableBytes(), std::byte{0xff});
  }
  return {std::move(inputs), std::move(outputs)};
}

void CompiledModel::run(const Binding &binding, const Observer &observer) {
  if (startLength)
    rewind();
  Observation observation{observer};
  const ModelcRunOptions runOptions = {.size = sizeof runOptions,
                                       .observer = observer ? Observation::notify : nullptr,
                                       .observer_data = &observation,
                                       .seed = options.seed};
  const ModelcStatus status =
      loaded.api().run(context.get(), binding.inputViews.data(), binding.inputViews.size(),
                       binding.outputViews.data(), binding.outputViews.size(), &runOptions, &error);
  if (observation.failure)
    std::rethrow_exception(observation.failure);
  check(status);
}

void CompiledModel::startEachRunFrom(std::map<std::string, Tensor> states) {
  startStates = std::move(states);
  restoreStates();
  startLength = stateLength();
}

void CompiledModel::restoreStates() {
  resetState();
  for (const auto &[name, value] : startStates)
    setState(name, value);
}

/// Copies only if the states cannot be truncated.
void CompiledModel::rewind() {
  if (stateLength() != startLength &&
      loaded.api().truncate_state(context.get(), *startLength, &error) != MODELC_OK)
    restoreStates();
}

void CompiledModel::resetState() { check(loaded.api().reset_state(context.get(), &error)); }

void CompiledModel::truncateState(int64_t length) {
  check(loaded.api().truncate_state(context.get(), length, &error));
}

int64_t CompiledModel::stateLength() {
  int64_t length = 0;
  check(loaded.api().state_length(context.get(), &length, &error));
  return length;
}

Tensor CompiledModel::state(const PortInfo &state) {
  Extents extents(state.axes.size());
  check(loaded.api().state_shape(context.get(), state.name.c_str(), extents.data(), &error));
  const Tensor value(state.dtype, extents);
  const DLTensor view = dlpackView(value);
  check(loaded.api().get_state(context.get(), state.name.c_str(), &view, &error));
  return value;
}

void CompiledModel::setState(const std::string &name, const Tensor &value) {
  const DLTensor view = dlpackView(value);
  check(loaded.api().set_state(context.get(), name.c_str(), &view, &error));
}

void CompiledModel::check(ModelcStatus status) const {
  if (status == MODELC_OK)
    return;
  const std::string message = fmt::format("{}: {}", loaded.path().string(), error.message);
  if (status == MODELC_INVALID_ARGUMENT || status == MODELC_INVALID_TENSOR ||
      status == MODELC_INDEX_OUT_OF_RANGE)
    throw usageError("{}", message);
  if (status == MODELC_BAD_WEIGHTS)
    throw modelError("{}", message)
        .withNote("deploy the .weights file of the same build beside the library");
  if (status == MODELC_CUDA_FAILED && options.simulated)
    throw internalError(message);
  if (status == MODELC_CUDA_UNAVAILABLE && options.simulated)
    throw environmentError("{}", message)
        .withNote("a bare --simulate acts as a GPU that the library has code for");
  if (status == MODELC_CUDA_UNAVAILABLE)
    throw environmentError("{}", message)
        .withNote("'run' and 'verify' take --simulate, which needs no GPU");
  if (status == MODELC_UNSUPPORTED_CPU && !options.cpuLevel)
    throw environmentError("{}", message)
        .withNote("compile it with a lower --cpu, or with --cpu=native on this machine");
  throw environmentError("{}", message);
}

} // namespace modelc
