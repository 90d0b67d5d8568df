#include "onnx/ops/microsoft/contrib_checks.h"

#include "ir/tensor/onnx_types.h"

#include <fmt/ranges.h>

#include <cmath>

namespace modelc {
namespace {

template <class Function>
Tensor ofWave(DType type, const Extents &extents, double phase, const Function &element) {
  std::vector<double> elements(elementCount(extents));
  for (size_t i = 0; i < elements.size(); ++i)
    elements[i] = element(std::sin((1.7 * static_cast<double>(i * i)) + phase));
  return Tensor::ofReals(type, extents, elements);
}

} // namespace

Tensor wave(const Extents &extents, double phase) {
  return ofWave(DType::Float32, extents, phase, std::identity());
}

Tensor bytes(const Extents &extents, double phase) {
  return ofWave(DType::UInt8, extents, phase, [](double x) { return std::trunc(x * 60) + 128; });
}

Tensor signedBytes(const Extents &extents, double phase) {
  return ofWave(DType::Int8, extents, phase, [](double x) { return std::trunc(x * 60); });
}

Tensor eighths(const Extents &extents, int64_t step) {
  Tensor tensor(DType::Float32, extents);
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.set(i, Scalar::ofReal(static_cast<double>((i * step % 17) - 8) / 8));
  return tensor;
}

Tensor steppedBytes(const Extents &extents, int64_t step, int64_t first) {
  Tensor tensor(DType::UInt8, extents);
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.set(i, Scalar::ofInteger(((i * step) + first) % 256));
  return tensor;
}

std::string NodeCase::model(size_t outputCount) const {
  std::vector<std::string> declarations, arguments, results;
  for (const std::optional<Tensor> &input : inputs) {
    arguments.push_back(input ? fmt::format("input{}", arguments.size()) : R"("")");
    if (input)
      declarations.push_back(fmt::format("{}{} {}", onnxTypeName(toOnnxType(input->dtype())),
                                         input->extents().empty() ? "" : toString(input->extents()),
                                         arguments.back()));
  }
  while (results.size() < outputCount)
    results.push_back(fmt::format("output{}", results.size()));
  return atOpset(opset,
                 fmt::format("g ({0}) => ({1}) {{ {1} = {2}({3}) }}", fmt::join(declarations, ", "),
                             fmt::join(results, ", "), operation, fmt::join(arguments, ", ")));
}

Tensors NodeCase::givenInputs() const {
  Tensors given;
  for (const std::optional<Tensor> &input : inputs)
    if (input)
      given.push_back(*input);
  return given;
}

void checkNode(const NodeCase &node, const Tensors &expected) {
  INFO(node.operation);
  checkOutputs(node.model(expected.size()), node.givenInputs(), expected);
}

void checkNodeRefused(const NodeCase &node, const std::vector<std::string> &phrases) {
  checkRefused(node.model(1), phrases);
}

} // namespace modelc
