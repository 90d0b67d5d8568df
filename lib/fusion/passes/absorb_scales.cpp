#include "fusion/passes/narrowing.h"
#include "fusion/uses.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>

namespace modelc {
namespace {

/// A stronger scale may be there to bring its operand into range.
constexpr double strongestScale = 16;

/// A kernel that only stores a load times a constant, in order.
struct Scaling {
  const FusedKernel *kernel = nullptr;
  Exprs axes;
  Expr load;
  Expr scale;
  Value result;
};

std::optional<Scaling> asScaling(const FusedKernel &kernel) {
  const auto *loops = kernel.as<Loops>();
  if (!loops || !loops->fillsOneTensor())
    return std::nullopt;
  const auto &[buffer, offset, value, predicate] = loops->stores[0];
  if (value.op() != Op::Mul || value.dtype() != DType::Float32)
    return std::nullopt;
  const int side = value.operand(0).isConstant() ? 0 : 1;
  const Expr &scale = value.operand(side), &load = value.operand(1 - side);
  if (load.op() != Op::Load || offsetOf(load).readsMemory() || !scale.isConstant())
    return std::nullopt;
  return Scaling{&kernel, loops->axes, load, scale, buffer};
}

/// The product with one operand read unscaled, and its sums scaled instead.
Product withScaledSums(Product product, Expr Product::*side, const Scaling &scaling) {
  Expr &operand = product.*side;
  operand = valueAt(scaling.load, scaling.axes,
                    unflatten(offsetOf(operand), extentsOf(scaling.axes)), predicateOf(operand));
  const Expr sum = product.sum();
  for (Store &store : product.epilogue)
    store =
        store.changed([&](const Expr &e) { return substitute(e, {sum}, {sum * scaling.scale}); });
  return product;
}

class ScaleAbsorber {
public:
  ScaleAbsorber(FusedProgram &program, const PassTarget &target)
      : remarks(program.remarks), options(target.precision), uses(program),
        narrowed(tensorsToNarrow(program, target)), boundary(program.boundary()) {}

  bool absorbWithin(FusedNodes &nodes) {
    std::unordered_map<Value, Scaling> scalings;
    KernelSet absorbed;
    for (FusedNode &node : nodes) {
      auto *kernel = std::get_if<FusedKernel>(&node);
      if (!kernel) {
        scalings.clear();
      } else if (const std::optional<Scaling> scaling = asScaling(*kernel)) {
        scalings[scaling->result] = *scaling;
      } else if (const Product *product = kernel->as<Product>(); product && !product->im2col) {
        for (const auto side : {&Product::lhs, &Product::rhs})
          if (const Expr operand = product->*side;
              operand.op() == Op::Load && scalings.contains(operand.source()) &&
              (isReduced(*product) || scalesCache(scalings[operand.source()], *product, side)) &&
              absorb(scalings[operand.source()], *kernel, side))
            absorbed.insert(scalings[operand.source()].kernel);
      }
    }
    return eraseKernels(nodes, absorbed);
  }

private:
  bool isReduced(const Product &product) const {
    return options.wanted != Precision::Fp32 && product.precision != Precision::Fp32;
  }

  /// Whether it scales a right operand that enters or leaves the region with K contiguous, as a
  /// cache of keys does. All of that would be copied for each token.
  bool scalesCache(const Scaling &scaling, const Product &product, Expr Product::*side) const {
    if (side != &Product::rhs || !boundary.contains(scaling.load.source()) ||
        product.reduced.size() != 1)
      return false;
    const Expr keys = withScaledSums(product, side, scaling).rhs;
    return keys.op() == Op::Load && strideOf(offsetOf(keys), product.reduced[0]) == 1;
  }

  bool absorb(const Scaling &scaling, FusedKernel &kernel, Expr Product::*side) {
    Product &product = *kernel.as<Product>();
    Product changed = withScaledSums(product, side, scaling);
    if (const Refusal reason = refuse(scaling, changed)) {
      remarks.push_back(
          {product.origin, "has an operand scaled by a kernel of its own: " + *reason});
      return false;
    }
    product = std::move(changed);
    mergeOrigins(kernel.origins, scaling.kernel->origins);
    return true;
  }

  Refusal refuse(const Scaling &scaling, const Product &changed) const {
    const double factor = scaling.scale.scalar().real();
    if (!(factor >= 1 / strongestScale && factor <= strongestScale))
      return "the scale may be there to bring it into range";
    if (!uses.isPrivate(scaling.result) ||
        std::ranges::contains(loadedValues(changed.expressions()), scaling.result))
      return "the scaled tensor is also read elsewhere";
    if (options.keepsInFp32(scaling.kernel->origins))
      return "the scaling is kept in fp32";
    if (isReduced(changed) && options.wanted != Precision::Tf32 &&
        !narrowed.contains(scaling.load.source()))
      return "the unscaled tensor is not stored in 16 bits";
    return std::nullopt;
  }

  std::vector<Remark> &remarks;
  const PrecisionOptions &options;
  const Uses uses;
  const std::unordered_set<Value> narrowed;
  const std::unordered_set<Value> boundary;
};

} // namespace

/// Removes a kernel that only scales an operand of one product, as exporters do to attention's
/// queries and keys, and scales the sums instead. That changes rounding, so it is only done for a
/// cache of keys, or where the precision is reduced anyway, and in 16 bits only if the unscaled
/// tensor is stored so anyway.
bool absorbScales(FusedProgram &program, const PassTarget &target) {
  ScaleAbsorber absorber(program, target);
  bool changed = false;
  forEachNodeList(program.nodes, [&](FusedNodes &list) { changed |= absorber.absorbWithin(list); });
  return changed;
}

} // namespace modelc
