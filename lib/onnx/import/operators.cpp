#include "onnx/import/operators.h"

#include "onnx/import/schema.h"
#include "onnx/ops/standard/attention.h"
#include "support/text.h"

#include <algorithm>
#include <array>

namespace modelc {
namespace {

constexpr std::array families{
    activationOperators, arithmeticOperators,    attentionOperators,     castOperators,
    controlOperators,    convolutionOperators,   determinantOperators,   einsumOperators,
    encoderOperators,    featureOperators,       flexAttentionOperators, gatherOperators,
    generatorOperators,  linearOperators,        logicOperators,         matMulOperators,
    ngramOperators,      normalizationOperators, poolingOperators,       quantizationOperators,
    randomOperators,     recurrentOperators,     reductionOperators,     reshapingOperators,
    resizeOperators,     samplingOperators,      scatterOperators,       selectionOperators,
    sequenceOperators,   signalOperators,        slicingOperators,       sortingOperators,
    stringOperators,     suppressionOperators,   svmOperators,           treeOperators,
};

constexpr std::string_view microsoftDomain = "com.microsoft";
/// The only version of com.microsoft. ONNX Runtime assumes it if a model does not import the
/// domain.
constexpr int64_t microsoftOpset = 1;

/// Operators that no primitive can express, by what they would need.
struct Gap {
  std::string_view need;
  std::vector<std::string_view> operators;
};

const std::vector<Gap> &gaps() {
  static const std::vector<Gap> gaps{
      {"image decoding", {"ImageDecoder"}},
      {"regular expressions", {"RegexFullMatch"}},
      {"text normalization", {"StringNormalizer"}},
      {"the splitting of strings", {"StringSplit"}},
      {"maps; convert the steps after it, and give those a matrix with a column for each key",
       {"ai.onnx.ml.CastMap", "ai.onnx.ml.DictVectorizer"}},
  };
  return gaps;
}

const Operator *findStandard(std::string_view name) {
  static const auto table = [] {
    std::unordered_map<std::string_view, Operator> operators;
    for (const auto family : families)
      for (const Operator &entry : family())
        operators.emplace(entry.name, entry);
    return operators;
  }();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

struct Contrib {
  const Operator *importer;
  std::shared_ptr<const onnx::OpSchema> schema;
};

const Contrib *findContrib(std::string_view name, int64_t opset) {
  static const auto table = [] {
    std::unordered_map<std::string_view, Contrib> operators;
    for (const auto &[importer, signature] : contribOperators())
      operators.emplace(importer.name, Contrib{&importer, makeSchema(importer.name, signature)});
    return operators;
  }();
  const auto found = table.find(name);
  const bool isKnownVersion = domainOf(name).empty() || opset == 0 || opset == microsoftOpset;
  return found == table.end() || !isKnownVersion ? nullptr : &found->second;
}

std::string whyUnknown(const std::string &name, int64_t opset) {
  const std::string_view domain = domainOf(name);
  const int64_t latest = latestOpsetOf(domain);
  const std::string_view title = domain.empty() ? "ONNX's default domain" : domain;
  if (latest > 0 && opset > latest)
    return fmt::format("the model imports version {} of {}, and modelc knows those up to {}", opset,
                       title, latest);
  if (Schema::find(name, latest))
    return opset == 0 ? fmt::format("the model imports no opset of {}", title)
                      : fmt::format("it is newer than opset {}, which the model imports", opset);
  if (latest > 0)
    return fmt::format("it is neither in {} nor a function of the model", title);
  if (findContrib(name, microsoftOpset))
    return fmt::format("the model imports version {} of {}, and modelc knows only version {}",
                       opset, domain, microsoftOpset);
  if (domain == microsoftDomain)
    return "modelc does not implement this operator of ONNX Runtime's; use the model as it was "
           "before ONNX Runtime optimized or quantized it";
  if (domain == "com.microsoft.nchwc" || domain == "com.ms.internal.nhwc")
    return "ONNX Runtime laid the model out for one machine; use the original, or save it at the "
           "level ORT_ENABLE_EXTENDED";
  return fmt::format("modelc has no operators in the domain {}, and neither a function of the "
                     "model nor a plug-in defines this one",
                     printable(domain));
}

} // namespace

const Operator *findOperator(const std::string &name, int64_t opset) {
  if (Schema::find(name, opset))
    return findStandard(name);
  const Contrib *contrib = findContrib(name, opset);
  return contrib ? contrib->importer : nullptr;
}

std::optional<Schema> findSchema(const std::string &name, int64_t opset) {
  if (const std::optional<Schema> standard = Schema::find(name, opset))
    return standard;
  const Contrib *contrib = findContrib(name, opset);
  if (!contrib)
    return std::nullopt;
  return Schema(contrib->schema.get(), domainOf(name).empty() ? opset : microsoftOpset);
}

std::optional<std::string> whyUnsupported(const std::string &name, int64_t opset) {
  const std::optional<Schema> schema = findSchema(name, opset);
  if (!schema)
    return whyUnknown(name, opset);
  for (const Gap &gap : gaps())
    if (std::ranges::contains(gap.operators, name))
      return fmt::format("modelc does not implement {}", gap.need);
  if (!findOperator(name, opset) && !schema->isFunction())
    return "modelc does not implement it";
  return std::nullopt;
}

} // namespace modelc
