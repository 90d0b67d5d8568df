#include "fusion/passes/narrowing.h"

#include "fusion/uses.h"
#include "ir/expr/rewrite.h"

namespace modelc {
namespace {

/// A smaller table may hold coordinates or the like, and saves little.
constexpr int64_t smallestEmbeddingTable = 1 << 20;

class Narrower {
public:
  Narrower(std::unordered_set<Value> fixed, const PassTarget &target)
      : target(target), options(target.precision), kept(std::move(fixed)) {}

  void survey(const FusedKernel &kernel) {
    if (options.keepsInFp32(kernel.origins))
      return keep(concat(kernel.reads(), kernel.writes()));

    for (const Expr &load : collect(kernel.expressions(), Op::Load))
      if (offsetOf(load).readsMemory() && isEmbeddingTable(load))
        candidates.insert(load.source());
    if (const auto *product = kernel.as<Product>())
      addOperandsOf(*product);
    if (const auto *attention = kernel.as<Attention>(); attention && target.narrowsAttention) {
      addOperandsOf(attention->scores);
      addOperandsOf(attention->output);
    }
  }

  std::unordered_set<Value> chosen() const {
    std::unordered_set<Value> values = candidates;
    std::erase_if(values, [&](const Value &value) { return kept.contains(value); });
    return values;
  }

private:
  void keep(const Values &values) { kept.insert(values.begin(), values.end()); }

  void addOperandsOf(const Product &product) {
    if (product.precision != options.wanted || !isHalf(target.machine.dotFor(options.wanted)->lhs))
      return;
    for (const Expr &operand : {product.lhs, product.rhs})
      if (operand.op() == Op::Load && !operand.source().constant())
        candidates.insert(operand.source());
  }

  bool isEmbeddingTable(const Expr &load) const {
    const Value &value = load.source();
    return value.constant() && value.dtype() == DType::Float32 && value.rank() == 2 &&
           value.constant()->size() >= smallestEmbeddingTable &&
           (options.wanted != Precision::Fp16 || suitsFloat16(load));
  }

  const PassTarget &target;
  const PrecisionOptions &options;
  std::unordered_set<Value> kept;
  std::unordered_set<Value> candidates;
};

} // namespace

std::unordered_set<Value> tensorsToNarrow(FusedProgram &program, const PassTarget &target) {
  if (!isHalf(storedType(target.precision.wanted)))
    return {};
  Narrower narrower(tensorsOfFixedType(program), target);
  forEachKernel(program.nodes, [&](const FusedKernel &kernel) { narrower.survey(kernel); });
  return narrower.chosen();
}

} // namespace modelc
