#include "runner/first_difference.h"

#include "interpreter/interpreter.h"
#include "ir/expr/shape.h"
#include "plan/report/formula_value.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <dlfcn.h>

namespace modelc {
namespace {

using Json = nlohmann::json;

/// The library has the driver loaded, its context current and its stream idle.
void copyFromGpu(std::span<std::byte> to, const void *from) {
  const std::unique_ptr<void, int (*)(void *)> driver(
      dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), dlclose);
  invariant(driver != nullptr, "a GPU kernel ran without the driver");
  const auto copy = reinterpret_cast<int (*)(void *, uint64_t, size_t, void *)>(
      dlsym(driver.get(), "cuMemcpyDtoHAsync_v2"));
  const auto wait = reinterpret_cast<int (*)(void *)>(dlsym(driver.get(), "cuStreamSynchronize"));
  if (copy(to.data(), reinterpret_cast<uint64_t>(from), to.size(), nullptr) != 0 ||
      wait(nullptr) != 0)
    throw environmentError("cannot copy a tensor from the GPU");
}

/// Reads a tensor as the graph JSON's `entry` says that it is stored, and makes it like another.
Tensor fetch(const void *address, DLDevice device, const Json &entry, const Tensor &like) {
  Tensor stored(parseDType(entry["dtype"].get<std::string>()).value(), {like.size()});
  if (device.device_type == kDLCUDA)
    copyFromGpu(stored.mutableBytes(), address);
  else
    std::copy_n(static_cast<const std::byte *>(address), stored.bytes().size(),
                stored.mutableBytes().begin());
  const Exprs axes = makeAxes("i", toShape(like.extents()));
  Exprs nested = axes;
  std::ranges::transform(entry.value("axis_order", std::vector<size_t>()), nested.begin(),
                         [&](size_t position) { return axes.at(position); });
  return evaluate(
      Map{axes, cast(like.dtype(), Value("stored", stored)({flatten(nested, extentsOf(nested))}))});
}

class Search {
public:
  Search(const CompiledLibrary &library, const Graph &model, std::span<const Tensor> inputs)
      : graph(Json::parse(library.graphJson())),
        dimensions(withFormulas(dimensionsOf(library.inputs(), inputs), graph)) {
    for (const Json &tensor : graph["tensors"])
      tensors.emplace(tensor["name"], &tensor);
    for (const Json &kernel : graph["kernels"])
      for (const Json &output : kernel["outputs"])
        lastWriters[output] = &kernel;
    interpret(model, inputs, [&](const Node &node, const Value &value, const Tensor &tensor) {
      if (lastWriters.contains(value.name()) && isStoredAs(tensor, *tensors.at(value.name())))
        expected.emplace(value.name(), std::pair(mainOrigin(node), tensor));
    });
  }

  /// If several results of a kernel differ, reports that of the earliest node.
  std::optional<Difference> check(const ModelcCall &call, const Tolerance &tolerance) const {
    const Json &kernel = graph["kernels"].at(call.index);
    std::optional<Difference> first;
    for (size_t i = 0; i < call.output_count; ++i) {
      const std::string name = kernel["outputs"].at(i);
      if (!expected.contains(name) || lastWriters.at(name) != &kernel || kernel["repeats"] != 1)
        continue;
      const auto &[node, reference] = expected.at(name);
      const Comparison result = compare(
          fetch(call.outputs[i], call.device, *tensors.at(name), reference), reference, tolerance);
      if (!result.matches && (!first || node.position < first->node.position))
        first = {node, name, result.summary, kernel["name"], kernel["nodes"]};
    }
    return first;
  }

private:
  /// False also where the data decides the shape, since the library's may then be another.
  bool isStoredAs(const Tensor &tensor, const Json &entry) const {
    const auto isExtent = [&](const Json &size, int64_t extent) {
      return size.is_string() ? evaluateFormula(size.get<std::string>(), dimensions) == extent
                              : size == extent;
    };
    const DType type = parseDType(entry["dtype"].get<std::string>()).value();
    const bool isNarrowed = isHalf(type) && tensor.dtype() == DType::Float32;
    return tensor.size() > 0 && (type == tensor.dtype() || isNarrowed) &&
           std::ranges::equal(entry["shape"], tensor.extents(), isExtent);
  }

  const Json graph;
  DimensionValues dimensions;
  // By the tensor's name.
  std::map<std::string, const Json *> tensors;
  std::map<std::string, const Json *> lastWriters;
  std::map<std::string, std::pair<Origin, Tensor>> expected;
};

} // namespace

std::optional<Difference>
findFirstDifference(const CompiledLibrary &library, const Graph &model,
                    std::span<const Tensor> inputs, const Tolerance &tolerance,
                    const std::function<void(const CompiledModel::Observer &)> &run) {
  const Search search(library, model, inputs);
  std::optional<Difference> found;
  run([&](const ModelcCall &call) {
    if (!found)
      found = search.check(call, tolerance);
  });
  return found;
}

} // namespace modelc
