#include "fusion/passes/kernel_pass.h"
#include "interpreter/interpreter.h"
#include "ir/expr/product_operand.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"

#include <algorithm>
#include <cmath>

namespace modelc {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
constexpr double largestRounded = 0x1p22 - 1;

/// byte(clamp(round(steps) + zeroPoint)), as QuantizeLinear and the QLinear operators end.
struct Quantization {
  Expr steps;
  int64_t zeroPoint;
  int64_t lowest;
  int64_t highest;
};

std::optional<Quantization> asQuantization(const Expr &e) {
  if (e.op() != Op::Cast || !isByte(e.dtype()))
    return std::nullopt;
  const int64_t lowest = lowestValue(e.dtype()).integer(),
                highest = highestValue(e.dtype()).integer();
  const Expr &clamped = e.operand(0);
  if (clamped.dtype() != DType::Float32 || clamped.op() != Op::Min ||
      clamped.operand(0).op() != Op::Max)
    return std::nullopt;
  const Expr &shifted = clamped.operand(0).operand(0);
  if (clamped != clamp(shifted, lowest, highest) || shifted.op() != Op::Add ||
      shifted.operand(0).op() != Op::Round || !shifted.operand(1).isConstant())
    return std::nullopt;
  const Expr zeroPoint = cast(e.dtype(), shifted.operand(1));
  if (cast(DType::Float32, zeroPoint) != shifted.operand(1))
    return std::nullopt;
  return Quantization{shifted.operand(0).operand(0), *zeroPoint.asInteger(), lowest, highest};
}

/// Rewrites one product's epilogue.
class Folder {
public:
  explicit Folder(const Product &product) : product(product) {}

  Expr simplified(const Expr &e) {
    if (const auto found = done.find(e); found != done.end())
      return found->second;
    if (!dependsOn(e, product.sum()))
      return e;
    if (const std::optional<Quantization> quantization = asQuantization(e))
      if (const Expr steps = stepsOf(*quantization); steps.defined())
        return done[e] = toByte(e, *quantization, steps);
    // An integer has no -0, and adding 0 removes it.
    if (const Expr centered = requantized(e); centered.defined())
      return done[e] = centered + 0;
    Exprs operands;
    for (const Expr &operand : e.operands())
      operands.push_back(simplified(operand));
    return done[e] = withOperands(e, std::move(operands));
  }

private:
  /// With the constant factors multiplied out. Undefined if one of them is then not finite.
  Expr stepsOf(const Quantization &quantization) {
    const auto [found, isNew] = folded.try_emplace(quantization.steps);
    Expr &steps = found->second;
    if (isNew) {
      const bool outer = std::exchange(areFactorsFinite, true);
      if (const Expr candidate = scaled(quantization.steps, 1.0); areFactorsFinite)
        steps = candidate;
      areFactorsFinite = outer;
    }
    return steps;
  }

  /// `e * factor`, where the factor is a float64 that is known.
  Expr scaled(const Expr &e, const Expr &factor) {
    const auto wide = [](const Expr &known) { return cast(DType::Float64, known); };
    if (isKnown(e))
      return tabulated(wide(e) * factor);
    if (e.op() == Op::Div && isKnown(e.operand(1)))
      return scaled(e.operand(0), factor / wide(e.operand(1)));
    for (const int side : {0, 1})
      if (e.op() == Op::Mul && isKnown(e.operand(side)))
        return scaled(e.operand(1 - side), factor * wide(e.operand(side)));
    const bool isMonotonic = (e.op() == Op::Min || e.op() == Op::Max) && factor.isConstant() &&
                             factor.scalar().real() > 0;
    // Only one side is followed far, or shared terms would be visited again and again.
    if ((e.op() == Op::Add || e.op() == Op::Sub || isMonotonic) &&
        std::ranges::any_of(e.operands(), [&](const Expr &term) { return isLeaf(term); }))
      return binary(e.op(), scaled(e.operand(0), factor), scaled(e.operand(1), factor));
    // The sign of a zero is lost when this is quantized.
    const Expr centered = requantized(e);
    return (centered.defined() ? centered : simplified(e)) * tabulated(factor);
  }

  /// A constant, or an integer that is converted and perhaps scaled.
  bool isLeaf(const Expr &term) const {
    return isKnown(term) || term.op() == Op::Cast ||
           (term.op() == Op::Mul && term.operand(0).op() == Op::Cast && isKnown(term.operand(1)));
  }

  /// For a byte that is at once dequantized, the same number computed in float.
  Expr requantized(const Expr &e) {
    if (e.op() != Op::Cast || e.dtype() != DType::Float32)
      return {};
    const Expr &centered = e.operand(0);
    const Expr byte = centered.op() == Op::Sub ? centered.operand(0) : centered;
    const auto quantization = byte.op() == Op::Cast && byte.dtype() == DType::Int32
                                  ? asQuantization(byte.operand(0))
                                  : std::nullopt;
    if (!quantization)
      return {};
    const auto &[given, zeroPoint, lowest, highest] = *quantization;
    const Expr steps = stepsOf(*quantization);
    if (centered != (zeroPoint == 0 ? byte : byte - zeroPoint) || !steps.defined() ||
        magnitudeOf(steps) == unbounded)
      return {};
    return clamp(unary(Op::Round, steps), lowest - zeroPoint, highest - zeroPoint);
  }

  /// Where there can be no NaN, this saturates in integers, which a CPU does as it narrows them.
  Expr toByte(const Expr &original, const Quantization &quantization, Expr steps) {
    const auto &[given, zeroPoint, lowest, highest] = quantization;
    const double magnitude = magnitudeOf(steps);
    if (magnitude == unbounded)
      return cast(original.dtype(), clamp(unary(Op::Round, steps) + zeroPoint, lowest, highest));
    if (magnitude > largestRounded)
      steps = clamp(steps, -largestRounded, largestRounded);
    const Expr origin = bitcast(DType::Int32, cast(DType::Float32, floatRounder)) - zeroPoint;
    return cast(original.dtype(), clamp(bitcast(DType::Int32, fence(steps) + floatRounder) - origin,
                                        lowest, highest));
  }

  /// Whether it is a scalar or a list, such as the scales of the columns.
  bool isKnown(const Expr &e) const {
    if (dependsOn(e, product.sum()) || !isKnownWhenCompiling(e))
      return false;
    const Expr size = pointCount(axesUsed(e, product.axes));
    return size.isConstant() &&
           (size.is(1) || std::ranges::any_of(loadedValues({e}), [&](const Value &source) {
              return (size <= source.size()).is(1);
            }));
  }

  /// A known float64, rounded to float32 now.
  Expr tabulated(const Expr &known) {
    Expr element = cast(DType::Float32, known);
    if (const Exprs axes = axesUsed(element, product.axes);
        !element.isConstant() && isKnown(element))
      element = Value("factors", evaluate(Map{axes, element})).at(offsetAlong(axes));
    areFactorsFinite &= magnitudeOf(element) != unbounded;
    return element;
  }

  /// An upper bound, or `unbounded` if it may be infinite or NaN.
  double magnitudeOf(const Expr &e) {
    if (const auto found = magnitudes.find(e); found != magnitudes.end())
      return found->second;
    const double bound = boundOf(e);
    const double limit = isFloat(e.dtype()) ? std::numeric_limits<float>::max() / 2
                                            : std::ldexp(1, bitWidth(e.dtype()));
    return magnitudes[e] = bound <= limit ? bound : isFloat(e.dtype()) ? unbounded : limit;
  }

  double boundOf(const Expr &e) {
    const auto of = [&](size_t operand) { return magnitudeOf(e.operand(operand)); };
    if (isStorageOnly(e.dtype()) || e.dtype() == DType::Index ||
        (isUnsigned(e.dtype()) && e.op() != Op::Load))
      return unbounded;
    if (e == product.sum() && analyzeOperand(product.lhs).isCenteredByte() &&
        analyzeOperand(product.rhs).isCenteredByte())
      return 1.0 * largestCenteredByte * largestCenteredByte *
             pointCount(product.reduced).bounds().max;
    switch (e.op()) {
    case Op::Constant:
      return std::abs(cast(DType::Float64, e).scalar().real());
    case Op::Load:
      return e.source().constant() ? e.source().constant()->largestMagnitude() : unbounded;
    case Op::Cast:
    case Op::Fence:
      return of(0);
    case Op::Round:
      return of(0) + 1;
    case Op::Add:
    case Op::Sub:
      return of(0) + of(1);
    case Op::Mul:
      return of(0) * of(1);
    case Op::Min:
    case Op::Max:
      if (e.op() == Op::Min && e.operand(0).op() == Op::Max && of(0) != unbounded)
        return std::max(magnitudeOf(e.operand(0).operand(1)), of(1));
      return std::max(of(0), of(1));
    default:
      return unbounded;
    }
  }

  const Product &product;
  Substitution done;
  Substitution folded;
  std::unordered_map<Expr, double> magnitudes;
  bool areFactorsFinite = true;
};

} // namespace

/// Shortens the way from an integer product's sums to the bytes that it stores: the scales of the
/// operands and of the result become one factor, and nothing is divided. That rounds differently,
/// so a result at a tie can move by a step.
bool foldRequantization(FusedProgram &program, const PassTarget &) {
  bool changed = false;
  forEachKernel(program.nodes, [&](FusedKernel &kernel) {
    Product *product = kernel.as<Product>();
    if (!product || product->sum().dtype() != DType::Int32)
      return;
    Folder folder(*product);
    for (Store &store : product->epilogue) {
      const Expr value = folder.simplified(store.value);
      changed |= std::exchange(store.value, value) != value;
    }
  });
  return changed;
}

} // namespace modelc
