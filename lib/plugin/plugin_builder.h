// Implements ModelcBuilder, the callbacks through which a plug-in creates tensors, nodes and steps,
// and checks what the plug-in passes to them.
#pragma once

#include "plugin/marshaller.h"
#include "plugin/plugin.h"

#include <unordered_set>

namespace modelc {

/// Serves one call of a plug-in's function. A subclass overrides the methods that such a call may
/// use, and using any other is an error. They may throw: the plug-in sees only a null result.
class PluginBuilder : ModelcBuilder {
public:
  explicit PluginBuilder(const Plugin &plugin);
  PluginBuilder(const PluginBuilder &) = delete;
  PluginBuilder &operator=(const PluginBuilder &) = delete;
  virtual ~PluginBuilder() = default;

  /// Throws the builder's first mistake, or else the message that the plug-in returns.
  void call(const std::function<const char *(ModelcBuilder *)> &function);

protected:
  virtual void addOutput(const Value &tensor);
  virtual void implement(ModelcDevice device, const ModelcCode &code);
  virtual void addStep(const ModelcStep &step);
  virtual Values addNode(const ModelcNode &node);
  virtual void replace(const Value &value, const Value &replacement);
  /// Checks, once the plug-in has returned, that nothing is missing.
  virtual void finish() = 0;

  ExternCode readCode(const ModelcCode &code, ModelcDevice device) const;
  /// Whether it came from the builder's `tensor`.
  bool isNewTensor(const Value &value) const { return newTensors.contains(value); }

  const Plugin &plugin;
  Marshaller marshaller;

private:
  template <class Action> static auto attempt(ModelcBuilder *builder, const Action &action);
  Value makeTensor(ModelcType type, const Shape &shape);

  std::unordered_set<Value> newTensors;
  std::exception_ptr mistake;
};

/// What a pointer from a plug-in points to; null is a model error.
template <class T> const T &required(const T *pointer, std::string_view what) {
  if (!pointer)
    throw modelError("{} is null", what);
  return *pointer;
}

} // namespace modelc
