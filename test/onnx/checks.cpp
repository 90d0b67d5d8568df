#include "onnx/checks.h"

#include "interpreter/interpreter.h"
#include "ir/graph/verifier.h"
#include "ir/tensor/string_tensor.h"

#include <boost/algorithm/string/replace.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <numeric>

namespace modelc {
namespace {

bool isClose(double actual, double expected) {
  if (!std::isfinite(expected))
    return actual == expected || (std::isnan(actual) && std::isnan(expected));
  return std::abs(actual - expected) <= 1e-6 + (3e-5 * std::abs(expected));
}

void checkTensor(const Tensor &actual, const Tensor &expected) {
  REQUIRE(typeName(actual) == typeName(expected));
  if (expected.holdsStrings()) {
    REQUIRE(unpackStrings(actual) == unpackStrings(expected));
    return;
  }
  for (int64_t element = 0; element < actual.size(); ++element) {
    CAPTURE(element, actual.realAt(element), expected.realAt(element));
    if (isFloat(actual.dtype()))
      REQUIRE(isClose(actual.realAt(element), expected.realAt(element)));
    else
      REQUIRE(actual.at(element).integer() == expected.at(element).integer());
  }
}

} // namespace

Tensor floats(Extents extents, const std::vector<double> &values) {
  return Tensor::ofReals(DType::Float32, std::move(extents), values);
}

Tensor ints(Extents extents, const std::vector<int64_t> &values, DType type) {
  return Tensor::ofIntegers(type, std::move(extents), values);
}

Tensor bools(Extents extents, const std::vector<int64_t> &values) {
  return ints(std::move(extents), values, DType::Bool);
}

Tensor strings(Extents extents, const std::vector<std::string> &values) {
  return packStrings(std::move(extents), values);
}

Tensor counting(const Extents &extents) {
  std::vector<double> values(elementCount(extents));
  std::ranges::iota(values, 1);
  return floats(extents, values);
}

Tensor filled(const Extents &extents, double value, DType type) {
  return Tensor::ofReals(type, extents, std::vector(elementCount(extents), value));
}

std::string atOpset(int opset, std::string_view model) {
  return fmt::format(R"(<ir_version: 10, opset_import: ["" : {}, "local" : 1]> {})", opset, model);
}

std::string atMlOpset(int opset, std::string_view model) {
  return fmt::format(R"(<ir_version: 10, opset_import: ["" : 20, "ai.onnx.ml" : {}]> {})", opset,
                     boost::replace_all_copy(std::string(model), "ml.", "ai.onnx.ml."));
}

Graph importVerified(std::string_view model, const ImportOptions &options) {
  Graph graph = importModelText(model, options);
  verify(graph);
  return graph;
}

void checkOutputs(const Graph &graph, const Tensors &inputs, const Tensors &expected) {
  const Tensors actual = interpret(graph, inputs);
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    INFO("output " << graph.outputs[i].name());
    checkTensor(actual[i], expected[i]);
  }
}

void checkOutputs(std::string_view model, const Tensors &inputs, const Tensors &expected) {
  INFO(model);
  checkOutputs(importVerified(model), inputs, expected);
}

void checkFails(ErrorKind kind, const std::function<void()> &action,
                const std::vector<std::string> &phrases) {
  try {
    action();
    FAIL("there is no error about " << phrases.front());
  } catch (const Error &error) {
    std::string text = error.what();
    for (const std::string &note : error.notes())
      text += "\n" + note;
    INFO(text);
    CHECK(error.kind() == kind);
    for (const std::string &phrase : phrases)
      CHECK_THAT(text, Catch::Matchers::ContainsSubstring(phrase));
  }
}

void checkRefused(std::string_view model, const std::vector<std::string> &phrases) {
  checkFails(ErrorKind::Model, [&] { importModelText(model); }, phrases);
}

void checkRunFails(std::string_view model, const Tensors &inputs,
                   const std::vector<std::string> &phrases) {
  const Graph graph = importVerified(model);
  checkFails(ErrorKind::Usage, [&] { interpret(graph, inputs); }, phrases);
}

} // namespace modelc
