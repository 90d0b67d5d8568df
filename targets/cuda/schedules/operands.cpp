#include "cuda/schedules/operands.h"

#include "cuda/schedules/access.h"
#include "fusion/layout.h"
#include "fusion/precision.h"
#include "interpreter/interpreter.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "kernel/vectorize.h"

#include <fmt/format.h>

#include <algorithm>

namespace modelc::cuda {
namespace {

/// Whether each 16 bytes along the matrix's direction are contiguous, aligned, and all inside or
/// all padding.
bool isCopyable(const Matrix &matrix) {
  const int64_t lanes = wideAccessBytes / byteSize(matrix.element.dtype());
  const Expr length = matrix.isAlongDepth ? matrix.depth() : matrix.lineCount();
  if (!provablyDivisible(length, lanes))
    return false;
  const Expr lane = axis("lane", lanes), along = axis("vector", length / lanes) * lanes + lane;
  const Expr across = axis("across", matrix.isAlongDepth ? matrix.lineCount() : matrix.depth());
  const Expr batch = axis("batch", product(extentsOf(matrix.batches)));
  const Expr load =
      matrix.isAlongDepth ? matrix.at(batch, across, along) : matrix.at(batch, along, across);
  return load.op() == Op::Load && !offsetOf(load).readsMemory() &&
         !predicateOf(load).readsMemory() && !dependsOn(predicateOf(load), lane) &&
         strideOf(offsetOf(load), lane) == 1 && provablyDivisible(offsetOf(load) - lane, lanes);
}

bool widensBytes(const Expr &e) {
  return byteSize(e.dtype()) > 1 && std::ranges::any_of(loadedValues({e}), [](const Value &value) {
           return byteSize(value.dtype()) == 1;
         });
}

} // namespace

Expr Matrix::lineCount() const { return product(extentsOf(lines)); }
Expr Matrix::depth() const { return product(extentsOf(steps)); }

Expr Matrix::at(const Expr &batch, const Expr &line, const Expr &step) const {
  return valueAt(element, concat(batches, lines, steps),
                 concat(unflatten(batch, extentsOf(batches)), unflatten(line, extentsOf(lines)),
                        unflatten(step, extentsOf(steps))));
}

Expr Matrix::inPlaceOf(const Exprs &unpaddedSteps) const {
  return steps == unpaddedSteps ? element : valueAt(element, steps, {offsetAlong(unpaddedSteps)});
}

void Operands::beginFor(const FusedKernel &kernel) {
  name = concat(kernel.stores, kernel.sweptStores).front().buffer.name();
  origins = kernel.origins;
}

Value Operands::tensorOf(const Map &map, std::string_view role) {
  const std::string fullName = fmt::format("{}.{}", name, role);
  const Shape shape = extentsOf(map.axes);
  if (isWorthStoring(map.value, product(shape)) && staticExtents(shape) && !widensBytes(map.value))
    return {fullName, evaluate(map)};
  if (const auto found = results.find(map.value);
      found != results.end() && found->second.first == map.axes)
    return found->second.second;
  const Value result(fullName, map.value.dtype(), shape);
  kernels.push_back(kernelFor(map, result, origins));
  if (reusesResults)
    results[map.value] = {map.axes, result};
  return result;
}

Matrix Operands::packed(const Matrix &matrix, std::string_view role) {
  Matrix result{matrix.batches, matrix.lines, matrix.steps, matrix.element};
  const Expr pitch = roundUp(matrix.depth(), sectorBytes / byteSize(matrix.element.dtype()));
  if (pitch != matrix.depth()) {
    const Expr step = axis("padded", pitch);
    result.steps = {step};
    result.element =
        guarded(step < matrix.depth(),
                valueAt(matrix.element, matrix.steps, unflatten(step, extentsOf(matrix.steps))), 0);
  }
  Exprs axes = concat(matrix.batches, matrix.lines);
  std::erase_if(axes, [&](const Expr &axis) { return !dependsOn(matrix.element, axis); });
  axes = concat(axes, result.steps);
  result.element = tensorOf({axes, result.element}, role).at(offsetAlong(axes));
  return result;
}

std::optional<Matrix> Operands::packWeights(Gemm &gemm, Precision precision) {
  const std::optional<Expr> part = gemm.constantPartOfRhs();
  if (!part || widensBytes(*part))
    return std::nullopt;
  Matrix weights = Matrix::rhsOf(gemm);
  weights.element = part->dtype() == DType::Float32 ? roundedTo(precision, *part) : *part;
  weights = packed(weights, "weights");
  gemm.rhs = substitute(gemm.rhs, {*part}, {cast(part->dtype(), weights.inPlaceOf(gemm.reduced))});
  return weights;
}

void Operands::packImage(Gemm &gemm, const Conv &conv, Precision precision) {
  Matrix plain = Matrix::lhsOf(gemm);
  plain.element = storedAs(precision, gemm.lhs);
  if (isCopyable(plain))
    return;

  // A run holds a pixel's channels. If those would be mostly padding, it holds all that a window
  // covers along the last axis instead, and that axis becomes the result's.
  const int64_t granule = sectorBytes / byteSize(storedType(precision));
  const Shape image = extentsOf(conv.image.axes);
  Shape filter = extentsOf(conv.filter.axes);
  const Expr channels = filter[1];
  const bool holdsWindow = provably(channels < granule);
  const Expr used = holdsWindow ? channels * filter.back() : channels;
  const Expr run = roundUp(used, granule);
  Shape pixels = concat({image[0]}, Shape(image.begin() + 2, image.end()));
  Conv repacked = conv;
  filter[1] = run;
  if (holdsWindow) {
    pixels.back() = conv.shape.back();
    filter.back() = 1;
    repacked.windows.back() = {};
  }

  const Exprs axes = makeAxes("i", concat(pixels, {conv.groups, run}));
  const Indices point = indicesAlong(axes);
  const Expr &within = point.back();
  Indices source(point.begin(), point.end() - 2);
  source.insert(source.begin() + 1,
                point.end()[-2] * channels + (holdsWindow ? within % channels : within));
  Expr inside = within < used;
  if (holdsWindow) {
    const auto &[stride, dilation, padBefore] = conv.windows.back();
    source.back() = source.back() * stride + within / channels * dilation - padBefore;
    inside = inside & (source.back() >= 0) & (source.back() < image.back());
  }
  const Value copy = tensorOf(
      {axes, guarded(inside, storedAs(precision, recombineOffsets(conv.image.at(source))), 0)},
      "image");

  pixels.insert(pixels.begin() + 1, conv.groups * run);
  const Exprs imageAxes = makeAxes("x", pixels);
  repacked.image = {
      imageAxes, cast(DType::Float32,
                      copy.at(offsetAlong(permuted(imageAxes, channelsLast(imageAxes.size())))))};
  repacked.filter = {makeAxes("w", filter), cast(DType::Float32, 0)};
  const MatMul matMul = repacked.asMatMul();

  const Expr &step = matMul.reduced.back();
  Indices taps = indicesAlong(matMul.reduced);
  if (holdsWindow) {
    taps.end()[-2] = step / channels;
    taps.back() = step % channels;
  }
  gemm.lhs = substitute(matMul.lhs, matMul.axes, indicesAlong(matMul.axes));
  gemm.rhs = guarded(step < used, valueAt(gemm.rhs, gemm.reduced, taps), 0);
  gemm.reduced = matMul.reduced;
}

Matrix Operands::forTensorCores(Matrix matrix, Precision precision) {
  const Expr operand = matrix.element;
  matrix.element = storedAs(precision, operand);
  matrix.needsRounding = precision == Precision::Tf32;
  for (const bool isAlongDepth : {true, false}) {
    matrix.isAlongDepth = isAlongDepth;
    if (isCopyable(matrix))
      return matrix;
  }
  matrix.element = roundedTo(precision, operand);
  return packed(matrix, "packed");
}

} // namespace modelc::cuda
