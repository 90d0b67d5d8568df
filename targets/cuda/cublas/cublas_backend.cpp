#include "cuda/backend.h"
#include "fusion/cost.h"
#include "fusion/precision.h"
#include "ir/expr/shape.h"
#include "runtime/cuda/cublas.h"
#include "schedule/extern_call.h"

#include <algorithm>

namespace modelc::cuda {
namespace {

const Node *productIn(const Node &node) {
  const std::vector<Node> &body = *bodyOf(node);
  const auto found = std::ranges::find_if(body, &Node::as<MatMul>);
  return found == body.end() ? nullptr : &*found;
}

bool isSet(const Node &node, std::string_view flag) {
  const Attributes &attributes = node.as<Composite>()->attributes;
  const auto found = attributes.find(flag);
  return found != attributes.end() && std::get<int64_t>(found->second) != 0;
}

Region regionOf(const Node &node) {
  Values inputs = valuesRead(node);
  std::erase_if(inputs, [](const Value &value) { return value.constant(); });
  return {{node}, std::move(inputs), node.outputs};
}

class CublasBackend final : public Backend {
public:
  CublasBackend(PassTarget target, std::unique_ptr<Backend> rest)
      : target(std::move(target)), rest(std::move(rest)) {}

  std::string_view name() const override { return "cublas"; }
  Device device() const override { return Device::Cuda; }

  Refusal refuseNode(const Node &node) const override {
    if ((!isOperator(node, "MatMul") && !isOperator(node, "Gemm")) || !productIn(node))
      return "cuBLAS takes only MatMul and Gemm";
    const DType type = node.inputs[0].dtype();
    if (!isFloat(type) || byteSize(type) == 1)
      return "cuBLAS is only used for floats of 16 bits or more";
    if (type == DType::BFloat16 && !target.machine.dotFor(Precision::Bf16))
      return "cuBLAS needs sm_80 or later for bfloat16";
    const Values read = valuesRead(*productIn(node));
    if (!std::ranges::contains(read, node.inputs[0]) ||
        !std::ranges::contains(read, node.inputs[1]))
      return "an operand is known when compiling, and is never stored";
    return std::nullopt;
  }

  LoweredRegion compile(const Region &region) const override {
    LoweredRegion lowered;
    for (const Node &node : region.nodes) {
      const Node &product = *productIn(node);
      Node remainder = node;
      std::vector<Node> &body = std::get<Composite>(remainder.operation).body;
      for (const Node &primitive : body)
        if (const auto *requirement = primitive.as<Requirement>())
          lowered.steps.push_back({*requirement});
      Call call = callExtern(routineFor(node), {node.inputs[0], node.inputs[1]}, product.outputs,
                             node.origins);
      call.fallback().flops = flopsOf(product);
      lowered.steps.push_back({CallStep{std::move(call), device()}});

      std::erase_if(body, [](const Node &primitive) {
        return primitive.as<MatMul>() || primitive.as<Requirement>();
      });
      if (!body.empty())
        lowered.append(rest->compile(regionOf(remainder)));
    }
    return lowered;
  }

private:
  runtime::CublasCompute computeTypeOf(const Node &node) const {
    using enum runtime::CublasCompute;
    const DType type = node.inputs[0].dtype();
    if (type != DType::Float32)
      return type == DType::Float64 ? Float64 : Float32;
    const auto fits = [](const Value &operand) {
      return suitsFloat16(operand(makeAxes("i", operand.shape())));
    };
    switch (target.precision.keepsInFp32(node.origins) ? Precision::Fp32
                                                       : target.precision.wanted) {
    case Precision::Tf32:
      return Float32ByTf32;
    case Precision::Fp16:
      return fits(node.inputs[0]) && fits(node.inputs[1]) ? Float32ByFloat16 : Float32;
    case Precision::Bf16:
      return Float32ByBFloat16;
    default:
      return Float32;
    }
  }

  Routine routineFor(const Node &node) const {
    const runtime::CublasProduct product{isSet(node, "transA"), isSet(node, "transB"),
                                         computeTypeOf(node)};
    return {.symbol = runtime::cublasRoutineName,
            .data = {reinterpret_cast<const char *>(&product), sizeof product}};
  }

  PassTarget target;
  std::unique_ptr<Backend> rest;
};

} // namespace

std::unique_ptr<Backend> makeCublasBackend(PassTarget target, std::unique_ptr<Backend> rest) {
  return std::make_unique<CublasBackend>(std::move(target), std::move(rest));
}

} // namespace modelc::cuda
