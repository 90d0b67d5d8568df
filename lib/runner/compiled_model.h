// Runs a compiled library on tensors in host memory, through its C API.
#pragma once

#include "runner/compiled_library.h"

#include <functional>

namespace modelc {

struct ModelOptions {
  /// 0: as many as the process may use.
  int64_t threads = 0;
  /// Whether the CUDA driver is the simulator, whose complaints are bugs in modelc.
  bool simulated = false;
  /// One of the library's, to take instead of the best.
  std::optional<std::string> cpuLevel;
  /// For random operators, in every run.
  uint64_t seed = 0;
};

/// A library with a model and a context, ready to run on host tensors.
class CompiledModel {
public:
  /// A run's tensors, allocated once so that it can be repeated.
  class Binding {
  public:
    Binding(std::vector<Tensor> inputs, std::vector<Tensor> outputs);
    Binding(const Binding &) = delete;
    Binding &operator=(const Binding &) = delete;

    const std::vector<Tensor> inputs;
    const std::vector<Tensor> outputs;

  private:
    friend CompiledModel;
    std::vector<DLTensor> inputViews;
    std::vector<DLTensor> outputViews;
  };

  /// Called after each kernel call. An exception ends the run and reaches its caller.
  using Observer = std::function<void(const ModelcCall &)>;

  explicit CompiledModel(const Path &path, const ModelOptions &options = {});
  explicit CompiledModel(CompiledLibrary library, const ModelOptions &options = {});

  const CompiledLibrary &library() const { return loaded; }
  std::string_view graphJson() const { return loaded.graphJson(); }
  /// 0: as many as the process may use.
  int64_t threads() const { return options.threads; }
  /// The one that it runs at. An older library does not say.
  std::optional<std::string> cpuLevel() const {
    return options.cpuLevel ? options.cpuLevel : loaded.bestCpuLevel();
  }

  /// Inputs of the wrong type or shape, and bad indices in them, are usage errors.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const Observer &observer = {});

  Binding bind(std::span<const Tensor> given);
  void run(const Binding &binding, const Observer &observer = {});

  /// These need a library that has states.
  void resetState();
  void truncateState(int64_t length);
  int64_t stateLength();
  Tensor state(const PortInfo &state);
  void setState(const std::string &name, const Tensor &value);
  /// Resets the states, and gives some a value. Each later run starts with their shapes again.
  void startEachRunFrom(std::map<std::string, Tensor> states);

private:
  void check(ModelcStatus status) const;
  void restoreStates();
  void rewind();

  CompiledLibrary loaded;
  ModelOptions options;
  ModelcError error = {};
  std::map<std::string, Tensor> startStates;
  std::optional<int64_t> startLength;
  std::unique_ptr<ModelcContext, void (*)(ModelcContext *)> context;
};

} // namespace modelc
