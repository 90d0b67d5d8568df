// Operators that rearrange or repeat all the elements of a tensor.
#include "onnx/import/axes.h"
#include "onnx/import/broadcast.h"
#include "onnx/import/operators.h"
#include "support/text.h"

#include <algorithm>

namespace modelc {
namespace {

Operands importIdentity(OpContext &op) { return op.operands(); }

/// An entry of Reshape's shape, in which 0 stands for the input's extent on the same axis.
Expr resolveZero(OpContext &op, const Expr &entry, const Value &x, size_t axis) {
  if (axis >= x.rank()) {
    op.require(!equal(entry, 0), "entry {} of the shape is 0, but the input lacks that axis", axis);
    return entry;
  }
  const Expr &copied = x.shape()[axis];
  if (entry.isConstant() ||
      !(provablyDivisible(x.size(), entry) || substitute(x.size(), {{entry, 0}}).is(0)))
    return select(equal(entry, 0), copied, entry);
  // The entry can only be 0 if the tensor is empty, so check that case instead of adding a select.
  if (entry != copied)
    op.require(!equal(entry, 0) | equal(copied, 0), "'{}' must not be 0", entry);
  return entry;
}

/// For a shape that comes from the data, in which any entry may turn out to be 0 or -1. They are
/// resolved before they are measured, so that each extent of the result is a plain symbol.
Shape measureNewShape(OpContext &op, const Value &x, const Exprs &given) {
  const Expr invalid = -2;
  const auto real = [](const Expr &e) { return cast(DType::Float64, e); }; // Cannot overflow.
  Shape shape;
  Expr others = 1.0, wildcards = 0;
  for (const Expr &element : given) {
    const Expr entry = cast(DType::Index, element);
    const Expr copied = shape.size() < x.rank() ? x.shape()[shape.size()] : invalid;
    shape.push_back(select(equal(entry, 0) & !op.flag("allowzero"), copied, entry));
    others = others * select(equal(entry, -1), 1.0, real(shape.back()));
    wildcards = wildcards + select(equal(entry, -1), 1, 0);
  }
  const Expr inferred =
      select((wildcards <= 1) & (others > 0), cast(DType::Index, real(x.size()) / others), invalid);
  for (Expr &extent : shape)
    extent = select(equal(extent, -1), inferred, extent);
  shape = op.measuredShape(shape, "each entry of the shape, apart from one -1,");

  Expr fits = true, size = 1.0;
  for (const Expr &extent : shape) {
    fits = fits & (extent >= 0);
    size = size * real(extent);
  }
  op.require(fits & equal(size, real(x.size())), "cannot reshape {} to the shape in '{}'",
             toString(x.shape()), printable(op.input(1).name()));
  return shape;
}

/// The extent that a -1 stands for. Extents that occur in both shapes are cancelled first, which
/// keeps the quotient simple.
Expr inferExtent(Shape whole, Shape others) {
  std::erase_if(others, [&](const Expr &extent) {
    const auto twin = std::ranges::find(whole, extent);
    if (twin == whole.end())
      return false;
    whole.erase(twin);
    return true;
  });
  return product(whole) / product(others);
}

Value importReshape(OpContext &op) {
  const Value x = op.input(0);
  if (op.hasInput(1) && std::ranges::any_of(op.listInput(1), &Expr::readsMemory))
    return op.reshape(x, measureNewShape(op, x, op.listInput(1)));
  const Shape given = op.indicesFrom("shape", 1).value_or(Shape{});
  Shape shape = given;
  std::optional<size_t> inferred;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is(-1) && !inferred) {
      inferred = axis;
      continue;
    }
    op.require(shape[axis] >= 0, "the shape {} has a negative entry besides one -1",
               toString(given));
    if (!op.flag("allowzero"))
      shape[axis] = resolveZero(op, shape[axis], x, axis);
  }
  if (inferred) {
    const Shape others = without(shape, {*inferred});
    op.require(!product(others).is(0), "the -1 in the shape {} could be any size", toString(given));
    shape[*inferred] = inferExtent(x.shape(), others);
  }
  op.require(equal(product(shape), x.size()), "cannot reshape {} to {}", toString(x.shape()),
             toString(given));
  return op.reshape(x, shape);
}

Value importFlatten(OpContext &op) {
  const Value x = op.input(0);
  const int64_t given = op.attr("axis", 1);
  const size_t axis = given == std::ssize(x.shape()) ? x.rank() : toAxis(given, x.rank());
  return op.reshape(x, {product(take(x.shape(), axis)), product(drop(x.shape(), axis))});
}

/// For Squeeze without axes. The rank has to be known, so a dynamic axis is required not to be 1.
Axes unitAxes(OpContext &op, const Shape &shape) {
  Axes axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is(1))
      axes.push_back(axis);
    else
      op.require(!equal(shape[axis], 1),
                 "'{}' cannot be 1, as that would change the result's rank; fix it with --dim",
                 shape[axis]);
  }
  return axes;
}

Value importSqueeze(OpContext &op) {
  const Value x = op.input(0);
  const Ints given = op.constantsFrom("axes", 1).value_or(Ints{});
  const Axes axes = given.empty() ? unitAxes(op, x.shape()) : toAxes(given, x.rank());
  for (const size_t axis : axes)
    op.require(equal(x.shape()[axis], 1), "axis {} has size {}, not 1", axis, x.shape()[axis]);
  const Shape shape = without(x.shape(), axes);
  if (x.constant())
    return op.reshape(x, shape);
  return op.map(shape, [&](Indices at) {
    for (size_t axis = 0; axis < x.rank(); ++axis)
      if (std::ranges::contains(axes, axis))
        at.insert(at.begin() + axis, 0);
    return x(at);
  });
}

Value importUnsqueeze(OpContext &op) {
  const Value x = op.input(0);
  const Ints given = *op.constantsFrom("axes", 1);
  Axes axes = toAxes(given, x.rank() + given.size());
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (const size_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  if (x.constant())
    return op.reshape(x, shape);
  return op.map(shape, [&](const Indices &at) { return x(without(at, axes)); });
}

Value transpose(OpContext &op, const Value &x, const Axes &order) {
  return op.map(only(x.shape(), order), [&](const Indices &at) {
    Indices source(at.size());
    for (size_t axis = 0; axis < at.size(); ++axis)
      source[order[axis]] = at[axis];
    return x(source);
  });
}

Value importTranspose(OpContext &op) {
  const Value x = op.input(0);
  Ints reversed;
  for (int64_t axis = std::ssize(x.shape()); axis-- > 0;)
    reversed.push_back(axis);
  return transpose(op, x, toAxes(op.attr("perm", reversed), x.rank()));
}

Value importExpand(OpContext &op) {
  const Value x = op.input(0);
  const Shape shape = broadcastShape(op, x.shape(), op.shapeInput(1));
  return op.map(shape, [&](const Indices &at) { return loadBroadcast(x, shape, at, op.facts()); });
}

Value importTile(OpContext &op) {
  const Value x = op.input(0);
  Shape repeats = op.shapeInput(1);
  if (op.opset() < 6 && repeats.size() == 1)
    repeats = replaced(Shape(x.rank(), 1), toAxis(op.constantScalar(2), x.rank()), repeats[0]);
  op.require(repeats.size() == x.rank(), "the repeats {} must have one entry per axis",
             toString(repeats));
  Shape shape = x.shape();
  std::ranges::transform(shape, repeats, shape.begin(), std::multiplies());
  return op.map(shape, [&](Indices at) {
    std::ranges::transform(at, x.shape(), at.begin(), std::modulus());
    return x(at);
  });
}

Expr blockSize(OpContext &op) {
  const Expr block = op.attr<int64_t>("blocksize");
  op.require(block > 0, "the block size must be positive, not {}", block);
  return block;
}

Value importDepthToSpace(OpContext &op) {
  const Value x = op.inputOfRank(0, 4);
  const Shape &in = x.shape();
  const Expr block = blockSize(op), area = block * block, channels = in[1] / area;
  const bool channelsVaryFastest = op.choice("mode", {"DCR", "CRD"}) == "DCR";
  op.require(equal(in[1] % area, 0), "{} channels do not fill blocks of {}", in[1], area);
  return op.map({in[0], channels, in[2] * block, in[3] * block}, [&](const Indices &at) {
    const Expr cell = at[2] % block * block + at[3] % block;
    const Expr channel = channelsVaryFastest ? cell * channels + at[1] : at[1] * area + cell;
    return x({at[0], channel, at[2] / block, at[3] / block});
  });
}

Value importSpaceToDepth(OpContext &op) {
  const Value x = op.inputOfRank(0, 4);
  const Shape &in = x.shape();
  const Expr block = blockSize(op);
  op.require(equal(in[2] % block, 0) & equal(in[3] % block, 0),
             "the block size {} does not divide an image of {} by {}", block, in[2], in[3]);
  const Shape shape{in[0], in[1] * block * block, in[2] / block, in[3] / block};
  return op.map(shape, [&](const Indices &at) {
    const Expr cell = at[1] / in[1];
    return x({at[0], at[1] % in[1], at[2] * block + cell / block, at[3] * block + cell % block});
  });
}

} // namespace

Operators reshapingOperators() {
  return {
      {"DepthToSpace", importDepthToSpace}, {"Expand", importExpand},
      {"Flatten", importFlatten},           {"Identity", importIdentity},
      {"Reshape", importReshape},           {"SpaceToDepth", importSpaceToDepth},
      {"Squeeze", importSqueeze, {1}},      {"Tile", importTile, {2}},
      {"Transpose", importTranspose},       {"Unsqueeze", importUnsqueeze, {1}},
  };
}

} // namespace modelc
