// Generators that move elements, and compute none.
#include "random/generators.h"

#include <fmt/ranges.h>

namespace modelc::test {
namespace {

/// Contents for a tensor that is combined with `x`: arbitrary values only if `x` has them too.
Contents like(const Operand &x) { return {.isAnything = !x.isTame()}; }

Shape withExtent(Shape shape, int64_t axis, const Expr &extent) {
  shape[axis] = extent;
  return shape;
}

/// Indices that are valid along `extent` in every run, from either end.
Operand indicesInto(Draft &draft, const Expr &extent, const Shape &shape, DType type) {
  const int64_t count = std::max<int64_t>(draft.least(extent), 1);
  return draft.fresh(type, shape, {-count, count - 1});
}

Operand reshape(Draft &draft, const Operand &x) {
  if (draft.oneIn(3))
    return draft.move(fmt::format("Flatten<axis={}>", draft.below(x.rank() + 1)), {x});
  if (draft.oneIn(4) && x.rank() < 5)
    return draft.move("Unsqueeze", {x, draft.integers({draft.below(x.rank() + 1)})});
  Operands models = draft.values();
  std::erase_if(models, [&](const Operand &m) { return product(m.shape) != product(x.shape); });
  Operand model = draft.pick(models);
  if (model.name == x.name || draft.oneIn(3))
    model = draft.move("Transpose", {model});
  Operand shape = draft.move("Shape", {model});
  shape.error = 0;
  return draft.move("Reshape<allowzero=1>", {x, shape});
}

Operand transpose(Draft &draft, const Operand &x) {
  return draft.move(fmt::format("Transpose<perm={}>", draft.permutation(x.rank())), {x});
}

Operand slice(Draft &draft, const Operand &x) {
  const int64_t axis = draft.below(x.rank());
  const int64_t step = draft.pick({1, 1, 2, 3, -1, -2});
  const int64_t skipped = draft.below(3);
  const int64_t end = draft.oneIn(2) ? INT32_MAX : draft.edgeExtent(draft.most(x.shape[axis]));
  return draft.move("Slice", {x, draft.integers({step > 0 ? skipped : -1 - skipped}),
                              draft.integers({step > 0 ? end : -1 - end}), draft.integers({axis}),
                              draft.integers({step})});
}

Operand pad(Draft &draft, const Operand &x) {
  std::vector<int64_t> pads(2 * x.rank());
  for (int64_t &amount : pads)
    amount = draft.pick({0, 0, 0, 0, 1, 1, 2, 7, -1});
  if (draft.oneIn(2))
    return draft.move("Pad", {x, draft.integers(pads), draft.fresh(x.type, {})});
  const std::string mode = draft.pick({"edge", "reflect", "wrap"});
  return draft.move(fmt::format("Pad<mode=\"{}\">", mode), {x, draft.integers(pads)});
}

Operand concatenate(Draft &draft, const Operand &x) {
  const int64_t axis = draft.below(x.rank());
  Operands earlier = draft.values();
  std::erase_if(earlier, [&](const Operand &other) {
    return other.type != x.type || other.rank() != x.rank() ||
           withExtent(other.shape, axis, x.shape[axis]) != x.shape;
  });
  Operands parts{x};
  for (int64_t count = draft.between(1, 3); count > 0; --count) {
    if (draft.oneIn(2)) {
      parts.push_back(draft.pick(earlier));
    } else {
      const Expr extent = draft.maybeDynamic(draft.edgeExtent(33));
      parts.push_back(draft.fresh(x.type, withExtent(x.shape, axis, extent), like(x)));
    }
  }
  std::swap(parts[0], parts[draft.below(std::ssize(parts))]);
  return draft.move(fmt::format("Concat<axis={}>", axis), parts);
}

Operand split(Draft &draft, const Operand &x) {
  const int64_t axis = draft.below(x.rank()), count = draft.between(2, 3);
  return draft.pick(
      draft.exact(fmt::format("Split<axis={},num_outputs={}>", axis, count), {x}, count));
}

Operand repeat(Draft &draft, const Operand &x) {
  const bool tiles = draft.oneIn(2);
  std::vector<int64_t> counts;
  for (const Expr &extent : x.shape)
    counts.push_back(extent.is(1) ? draft.edgeExtent(33) : tiles ? draft.between(1, 3) : 1);
  if (!tiles && x.rank() < 4)
    counts.insert(counts.begin(), draft.between(1, 3));
  return draft.move(tiles ? "Tile" : "Expand", {x, draft.integers(counts)});
}

Operand gather(Draft &draft, const Operand &x) {
  const int64_t axis = draft.below(x.rank());
  const DType type = draft.pick({DType::Int32, DType::Int64});
  const Expr count = draft.maybeDynamic(draft.edgeExtent(65));
  if (draft.oneIn(5))
    return draft.move("GatherND", {x, indicesInto(draft, x.shape[0], {count, 1}, DType::Int64)});
  if (draft.oneIn(3))
    return draft.move(
        fmt::format("GatherElements<axis={}>", axis),
        {x, indicesInto(draft, x.shape[axis], withExtent(x.shape, axis, count), type)});
  const Shape shape = draft.pick<Shape>({{}, {count}, {count}, {2, count}});
  return draft.move(fmt::format("Gather<axis={}>", axis),
                    {x, indicesInto(draft, x.shape[axis], shape, type)});
}

/// Updates of one element apply in order, so even their sum is exact.
Operand scatter(Draft &draft, const Operand &x) {
  const std::string reduction = draft.pick({"none", "none", "add", "max", "min"});
  const Expr count = draft.maybeDynamic(draft.edgeExtent(33));
  const bool byElement = draft.oneIn(2);
  const int64_t axis = byElement ? draft.below(x.rank()) : 0;
  const Shape shape = withExtent(x.shape, axis, count);
  const Operand indices =
      indicesInto(draft, x.shape[axis], byElement ? shape : Shape{count, 1}, DType::Int64);
  const std::string operation =
      byElement ? fmt::format("ScatterElements<axis={},reduction=\"{}\">", axis, reduction)
                : fmt::format("ScatterND<reduction=\"{}\">", reduction);
  return draft.exact(operation, {x, indices, draft.fresh(x.type, shape, like(x))});
}

Operand rearrange(Draft &draft, const Operand &x) {
  return draft.move(
      draft.pick({"Trilu<upper=0>", "Trilu<upper=1>", "SpaceToDepth<blocksize=2>",
                  "DepthToSpace<blocksize=2>", "DepthToSpace<blocksize=2,mode=\"CRD\">"}),
      {x});
}

Operand resize(Draft &draft, const Operand &x) {
  std::vector<double> scales(x.rank(), 1);
  for (int64_t axis = std::max<int64_t>(x.rank() - 2, 1); axis < x.rank(); ++axis)
    scales[axis] = draft.pick({0.5, 1.5, 2.0, 2.0, 3.0});
  const Operand noRegion = draft.floats({});
  const Operands operands{x, noRegion, draft.floats(scales)};
  if (!isFloat(x.type) || draft.oneIn(2))
    return draft.move("Resize<mode=\"nearest\">", operands);
  // Positions are float32 even for doubles. One that is off moves a result along the slope.
  const double positions = 3.0 * (draft.most(x.shape.back()) + draft.most(x.shape[x.rank() - 2]));
  const double shift = 2 * epsilonOf(DType::Float32) * positions;
  return draft.compute("Resize<mode=\"linear\">", operands,
                       {x.error + (shift * 2 * x.largest), x.largest, 8});
}

/// The size of the result comes from the data.
Operand filter(Draft &draft, const Operand &x) {
  if (draft.oneIn(2))
    return draft.exact("NonZero", {x});
  const int64_t axis = draft.below(x.rank());
  return draft.move(fmt::format("Compress<axis={}>", axis),
                    {x, draft.input(DType::Bool, {x.shape[axis]})});
}

} // namespace

Generators movementGenerators() {
  const Types plainTypes = concat(numberTypes(), {DType::Bool});
  return {{"reshape", reshape, 4, allTypes(), 1, 4},
          {"transpose", transpose, 5, allTypes(), 2, 4},
          {"slice", slice, 3, plainTypes},
          {"pad", pad, 3, allTypes()},
          {"concat", concatenate, 3, plainTypes},
          {"split", split, 1, plainTypes},
          {"repeat", repeat, 2, plainTypes},
          {"gather", gather, 3, plainTypes},
          {"scatter", scatter, 2, plainTypes},
          {"rearrange", rearrange, 1, plainTypes, 2, 4},
          {"resize", resize, 1, numberTypes(), 2, 4},
          {"filter", filter, 1, plainTypes}};
}

} // namespace modelc::test
