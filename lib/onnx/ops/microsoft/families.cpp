#include "onnx/ops/microsoft/families.h"

namespace modelc {

const ContribOperators &contribOperators() {
  static const ContribOperators all = [] {
    ContribOperators operators;
    for (const auto family : {microsoft::activationOperators})
      operators = joined(std::move(operators), family());
    return operators;
  }();
  return all;
}

} // namespace modelc
