#include "onnx/ops/microsoft/families.h"

namespace modelc {

Operator microsoft::aliasOf(const std::string &standardName, std::string_view name) {
  Operator alias = *findOperator(standardName, latestOpset);
  alias.name = name;
  return alias;
}

const ContribOperators &contribOperators() {
  static const ContribOperators all = [] {
    ContribOperators operators;
    for (const auto family : {microsoft::attentionOperators, microsoft::blockQuantizedOperators,
                              microsoft::experimentalOperators, microsoft::fusedOperators,
                              microsoft::groupQueryOperators, microsoft::integerProductOperators,
                              microsoft::normalizationOperators, microsoft::qLinearOperators,
                              microsoft::rotaryOperators})
      operators = concat(std::move(operators), family());
    return operators;
  }();
  return all;
}

} // namespace modelc
