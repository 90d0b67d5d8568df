#include "cpu/conv/narrow_groups.h"

#include "cpu/gemm/gemm_operands.h"
#include "cpu/loops/loops_common.h"
#include "cpu/loops/vector_math.h"
#include "fusion/gemm.h"
#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "schedule/packing.h"
#include "support/arithmetic.h"

#include <fmt/format.h>

namespace modelc::cpu {
namespace {

/// A window's row is unrolled, with its weights in registers.
constexpr int64_t widestWindow = 5;

int64_t panelWidthOf(const Machine &machine) {
  return machine.sharesWeights ? sharedPanelWidth : machine.vectors.floatLanes();
}

/// As many sums as fill half the registers, or fewer if that covers a line more evenly.
int64_t pixelsPerBlock(const Expr &width, VectorUnit unit) {
  const int64_t most = unit.registers / 2;
  const int64_t pixels = std::max<int64_t>(width.asInteger().value_or(most), 1);
  return divideCeil(pixels, divideCeil(pixels, most));
}

class NarrowGroups {
public:
  NarrowGroups(const Product &conv, int64_t pixels, const Machine &machine, OperandPacker &packer)
      : conv(conv), roles(conv.convAxes()), pixels(pixels), lanes(machine.vectors.floatLanes()),
        panelWidth(panelWidthOf(machine)), groupWidth(*roles.channel.extent().asInteger()),
        channels(roles.group.extent() * groupWidth) {
    padImage(packer);
    packWeights(packer);
  }

  Launch build() const {
    KernelBuilder b("conv");
    const Vectorizer vectorize(lanes, VectorStyle::Simd);
    Shape blocks = extentsOf(concat({roles.sample}, roles.pixels));
    blocks.back() = ceilDiv(blocks.back(), pixels);
    const Expr cycles = pointCount(conv.reduced) * ceilDiv(channels, lanes) * divideCeil(pixels, 2);
    forEachInParallel(b, blocks, cycles, [&](Indices first) {
      first.back() = first.back() * pixels;
      forEachVector(b, vectorize, channels, [&](const Expr &channel, const Expr &active) {
        const Exprs sums = accumulate(b, first, channel - vectorize.lane());
        emitEpilogue(b, vectorize, first, channel, active, sums);
      });
    });
    return b.finish(expandMath);
  }

private:
  /// Copies it channels-last, with its padding. The last block and vector read on past their ends,
  /// for sums that are never stored, so there is room behind it.
  void padImage(OperandPacker &packer) {
    const Map copy = paddedImage(conv);
    imageShape = extentsOf(copy.axes);
    imageShape.pop_back();
    imageShape.back() = channels;
    const Expr room = (pixels - 1) * conv.im2col->windows.back().stride * channels + 2 * lanes;
    image = packer.uninitialized(DType::Float32, {product(imageShape) + room}, "padded");
    packer.prepare({.axes = copy.axes, .stores = {{image, offsetAlong(copy.axes), copy.value}}});
  }

  /// [panel, taps..., channel within the group, filter within the panel].
  void packWeights(OperandPacker &packer) {
    const Expr panel = axis("panel", ceilDiv(channels, panelWidth));
    const Expr within = axis("within", panelWidth / groupWidth);
    const Expr group = panel * within.extent() + within;
    const Expr weight =
        guarded(group < roles.group.extent(), valueAt(conv.rhs, {roles.group}, {group}), 0);
    weights =
        packer.constant({concat({panel}, conv.reduced, {within, roles.filter}), weight}, "weights");
  }

  /// In each lane, that of `offset` plus the start of the lane's group.
  Expr spreadOverGroups(const Expr &offset) const {
    if (groupWidth >= lanes)
      return splat(image.at(offset), lanes);
    Exprs elements;
    for (int lane = 0; lane < lanes; ++lane)
      elements.push_back(extract(image.at(offset, lanes), lane / groupWidth * groupWidth));
    return pack(elements);
  }

  /// A line of the windows is added in one statement, so that neighbours share what they load.
  Exprs accumulate(KernelBuilder &b, const Indices &first, const Expr &firstChannel) const {
    Exprs sums;
    for (int64_t p = 0; p < pixels; ++p)
      sums.push_back(b.declare("sum", splat(cast(DType::Float32, 0), lanes)));
    const Shape depth = extentsOf(conv.reduced);
    const Expr firstGroup = firstChannel / groupWidth;
    Shape steps = depth;
    steps.erase(steps.begin() + roles.taps.size() - 1);
    b.nest("k", steps, [&](const Indices &step) {
      Exprs updated = sums;
      for (int64_t column = 0; !roles.taps.back().extent().is(column); ++column) {
        Indices k = step;
        k.insert(k.end() - 1, column);
        const Expr row = firstChannel / panelWidth * product(depth) + flatten(k, depth);
        const Expr weight = weights.at(row * panelWidth + firstChannel % panelWidth, lanes);
        for (int64_t p = 0; p < pixels; ++p)
          updated[p] = updated[p] +
                       spreadOverGroups(offsetOf(first, p, k) + firstGroup * groupWidth) * weight;
      }
      b.assign(sums, std::move(updated));
    });
    return sums;
  }

  /// In the image, of a point of the K axes in the window `pixel` places after `first`.
  Expr offsetOf(Indices first, int64_t pixel, const Indices &k) const {
    first.back() = first.back() + pixel;
    for (size_t i = 0; i < roles.pixels.size(); ++i) {
      const Window &window = conv.im2col->windows[i];
      first[1 + i] = first[1 + i] * window.stride + k[i] * window.dilation;
    }
    return flatten(concat(first, {k.back()}), imageShape);
  }

  void emitEpilogue(KernelBuilder &b, const Vectorizer &vectorize, Indices point,
                    const Expr &channel, const Expr &active, const Exprs &sums) const {
    for (const Expr &sum : sums) {
      const Indices values = concat(
          point, {channel / groupWidth, channel % groupWidth, extract(sum, vectorize.lane())});
      const Expr width = roles.pixels.back().extent();
      b.when(provablyDivisible(width, pixels) ? true : point.back() < width, [&] {
        b.write(
            vectorize(storesAt(conv.epilogue, concat(conv.axes, {conv.sum()}), values, active)));
      });
      point.back() = point.back() + 1;
    }
  }

  Product conv;
  ConvAxes roles;
  /// How many results along the last spatial axis are summed at once.
  int64_t pixels;
  int lanes;
  int64_t panelWidth;
  int64_t groupWidth;
  Expr channels;
  Shape imageShape;
  Value image, weights;
};

} // namespace

bool hasNarrowGroups(const Product &product, const Machine &machine) {
  const std::optional<Gemm> gemm = product.im2col ? asGemm(product) : std::nullopt;
  if (!gemm || gemm->isInteger() || !gemm->hasPlainWeights())
    return false;
  const ConvAxes roles = product.convAxes();
  const Expr width = roles.channel.extent();
  return provably(roles.group.extent() > 1) && provably(width > 1) &&
         roles.filter.extent() == width && provablyDivisible(panelWidthOf(machine), width) &&
         provably(roles.taps.back().extent() <= widestWindow);
}

Recipe narrowGroupsRecipe(const FusedKernel &kernel, const ScheduleContext &context) {
  const Product &conv = *kernel.as<Product>();
  const VectorUnit unit = context.machine.vectors;
  const int64_t pixels = pixelsPerBlock(conv.convAxes().pixels.back().extent(), unit);
  OperandPacker packer(kernel, context.packed);
  const NarrowGroups schedule(conv, pixels, context.machine, packer);
  return {fmt::format("narrow groups {}x{}", pixels, unit.floatLanes()),
          [schedule](const Unaligned &) { return schedule.build(); }, packer.preparations()};
}

} // namespace modelc::cpu
