#include "ir/tensor/onnx_types.h"
#include "plugin/plugin_builder.h"
#include "support/text.h"

#include <algorithm>

namespace modelc {
namespace {

std::vector<ModelcTensor> viewsOf(std::span<const Tensor> tensors) {
  std::vector<ModelcTensor> views;
  for (const Tensor &tensor : tensors)
    views.push_back({const_cast<std::byte *>(tensor.bytes().data()), tensor.extents().data(),
                     tensor.extents().size(), toOnnxType(tensor.dtype())});
  return views;
}

/// Runs a routine once, in this process.
struct Reference {
  SharedPlugin plugin;
  const ModelcRoutine *routine;
  Tensor data;

  void operator()(std::span<const Tensor> given, std::span<const Tensor> results) const {
    std::vector<Tensor> aligned;
    std::ranges::transform(given, std::back_inserter(aligned), &Tensor::aligned);
    const std::vector<ModelcTensor> inputs = viewsOf(aligned), outputs = viewsOf(results);
    const ModelcArguments arguments{inputs.data(), inputs.size(), outputs.data(), outputs.size(),
                                    1};

    void *state = const_cast<std::byte *>(data.bytes().data());
    if (routine->create)
      check(routine->create(data.bytes().data(), data.size(), &state));
    const std::shared_ptr<void> owner(state, [&](void *made) {
      if (routine->destroy)
        routine->destroy(made);
    });
    check(routine->run(state, &arguments));
  }

  void check(const char *problem) const {
    if (problem)
      throw environmentError("plug-in '{}': {}", plugin->name(), printable(problem));
  }
};

class OperatorDefiner final : public PluginBuilder {
public:
  OperatorDefiner(const SharedPlugin &plugin, const ModelcOperator &definition, const Node &node)
      : PluginBuilder(*plugin), owner(plugin), definition(definition), node(node) {}

  Node run() && {
    call([&](auto *builder) {
      return definition.define(plugin.self(), marshaller.show(node), builder);
    });
    if (definition.reference)
      primitive.evaluate = Reference{owner, definition.reference, dataForHost()};
    Values inputs = node.inputs;
    std::erase(inputs, Value());
    return {std::move(primitive), inputs, outputs, node.origins};
  }

private:
  void addOutput(const Value &output) override {
    if (!isNewTensor(output) || std::ranges::contains(outputs, output))
      throw modelError("each output must be a new tensor");
    outputs.push_back(output);
  }

  void implement(ModelcDevice device, const ModelcCode &code) override {
    (device == MODELC_CUDA ? primitive.forGpu : primitive.forHost) = readCode(code, device);
  }

  void finish() override {
    if (outputs.size() < node.outputs.size())
      throw modelError("the node has {}, but the operator defines {}",
                       counted(node.outputs.size(), "output", "outputs"), outputs.size());
    if (!primitive.forHost && !primitive.forGpu)
      throw modelError("the operator is implemented for no device");
  }

  Tensor dataForHost() const {
    const std::string data = primitive.forHost ? std::get<Routine>(*primitive.forHost).data : "";
    Tensor tensor(DType::UInt8, {std::ssize(data)});
    std::ranges::copy(std::as_bytes(std::span(data)), tensor.mutableBytes().begin());
    return tensor;
  }

  const SharedPlugin &owner;
  const ModelcOperator &definition;
  const Node &node;
  Extern primitive;
  Values outputs;
};

} // namespace

CustomOperator operatorOf(const SharedPlugin &plugin, const ModelcOperator &definition) {
  return [plugin, &definition](const Node &node) {
    return OperatorDefiner(plugin, definition, node).run();
  };
}

} // namespace modelc
