#include "onnx/ops/standard/convolution.h"

#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/interpolation.h"
#include "onnx/ops/standard/transposed_convolution.h"

namespace modelc {
namespace {

/// The filter's spatial extents, which the attribute kernel_shape may repeat.
Shape kernelOf(OpContext &op, const Value &image, const Value &filter) {
  op.require(image.rank() >= 3 && filter.rank() == image.rank(),
             "the image and the filter must have the same rank, of at least 3");
  Shape kernel = drop(filter.shape(), 2);
  if (const auto stated = op.findAttr<Ints>("kernel_shape"))
    op.require(sameShape(toShape(*stated), kernel), "kernel_shape is {}, but the filter has {}",
               toString(*stated), toString(kernel));
  return kernel;
}

/// `divided` is the number of channels that the groups share out.
int64_t groupsOf(OpContext &op, const Expr &divided, std::string_view attribute = "group") {
  const int64_t groups = op.attr(attribute, 1);
  op.require(groups > 0, "the number of groups must be positive, not {}", groups);
  op.require(equal(divided % groups, 0), "{} groups do not divide {} channels", groups, divided);
  return groups;
}

void requireChannels(OpContext &op, const Value &image, const Expr &channels) {
  op.require(equal(image.shape()[1], channels),
             "the image has {} channels, but the filter takes {}", image.shape()[1], channels);
}

/// Adds the bias, if the node has one, and returns to the type of the image.
Value addBias(OpContext &op, const Value &sums, size_t position) {
  const DType type = op.input(0).dtype();
  const Value bias = op.inputOfShape(position, {sums.shape()[1]}, "bias");
  if (!bias.defined())
    return op.convert(type, sums);
  return op.map(sums.shape(),
                [&](const Indices &at) { return cast(type, sums(at) + widen(bias({at[1]}))); });
}

Value importConv(OpContext &op) { return addBias(op, convolve(op, op.input(0), op.input(1)), 2); }

/// The windows of the convolution that a ConvTranspose reverses. Their `input` is its output.
Slides transposedSlides(OpContext &op, const Shape &windows, const Shape &kernel) {
  const std::string autoPad = autoPadOf(op);
  const Ints extra = op.attr("output_padding", Ints(kernel.size(), 0));
  Shape stated = toShape(op.findAttr<Ints>("output_shape").value_or(Ints{}));
  if (stated.size() == kernel.size() + 2) // Some exporters include the batch and the channels.
    stated = drop(stated, 2);
  op.require(stated.empty() || stated.size() == kernel.size(),
             "output_shape {} must have one entry per spatial axis", toString(stated));

  Slides slides = readSlides(op, kernel);
  for (size_t i = 0; i < slides.size(); ++i) {
    Slide &slide = slides[i];
    slide.output = windows[i];
    const Expr reach = (windows[i] - 1) * slide.stride + slide.span() + extra[i];
    if (stated.empty() && !autoPad.starts_with("SAME")) {
      slide.input = reach - slide.padBefore - slide.padAfter;
    } else {
      slide.input = stated.empty() ? windows[i] * slide.stride : stated[i];
      slide.splitPadding(max(reach - slide.input, 0), autoPad == "SAME_UPPER");
    }
    op.require(slide.input > 0, "the result would have size {} on axis {}", slide.input, 2 + i);
  }
  return slides;
}

Value importConvTranspose(OpContext &op) {
  const Value image = op.input(0), filter = op.input(1);
  const Shape kernel = kernelOf(op, image, filter);
  const int64_t groups = groupsOf(op, filter.shape()[0]);
  requireChannels(op, image, filter.shape()[0]);
  const Slides slides = transposedSlides(op, drop(image.shape(), 2), kernel);
  return addBias(op, convolveTransposed(op, image, filter, slides, groups), 2);
}

Value importCol2Im(OpContext &op) {
  const Value columns = op.inputOfRank(0, 3);
  const Shape kernel = op.shapeInput(2);
  const Slides slides = slideOver(op, op.shapeInput(1), kernel);
  const Shape windows = extentsOf(slides, &Slide::output);
  const Shape planes{columns.shape()[0], columns.shape()[1] / product(kernel)};
  op.inputOfShape(0, {planes[0], planes[1] * product(kernel), product(windows)}, "input");
  const auto tapOf = [&](const Indices &plane, const Indices &window, const Indices &tap) {
    return columns(
        {plane[0], plane[1] * product(kernel) + flatten(tap, kernel), flatten(window, windows)});
  };
  return op.convert(columns.dtype(), addWindows(op, planes, slides, tapOf));
}

/// What each tap of each window of a DeformConv reads: [sample, channel, tap, window...].
Value deformedWindows(OpContext &op, const Value &image, const Shape &kernel) {
  const Slides slides = slideOver(op, drop(image.shape(), 2), kernel);
  const Shape windows = extentsOf(slides, &Slide::output);
  const Expr batch = image.shape()[0], channels = image.shape()[1], taps = product(kernel);
  const Expr groups = groupsOf(op, channels, "offset_group");
  const Value offsets =
      op.inputOfShape(2, concat({batch, groups * taps * kernel.size()}, windows), "offset");
  const Value mask = op.inputOfShape(4, concat({batch, groups * taps}, windows), "mask");

  return op.map(concat({batch, channels, taps}, windows), [&](const Indices &at) {
    const Indices window = drop(at, 3), tap = unflatten(at[2], kernel);
    const Expr row = at[1] / (channels / groups) * taps + at[2];
    std::vector<Neighbors> axes;
    for (size_t i = 0; i < slides.size(); ++i) {
      const Expr offset = widen(offsets(concat({at[0], row * kernel.size() + i}, window)));
      const Expr x = cast(offset.dtype(), slides[i].position(window[i], tap[i])) + offset;
      axes.push_back(neighborsOf(x, slides[i].input, 2));
    }
    const Expr pixel = interpolate(
        axes, [&](const Indices &near) { return pixelOrZero(image, take(at, 2), near); });
    return mask.defined() ? pixel * widen(mask(concat({at[0], row}, window))) : pixel;
  });
}

Value importDeformConv(OpContext &op) {
  const Value image = op.input(0), filter = op.input(1);
  const Shape kernel = kernelOf(op, image, filter);
  const int64_t groups = groupsOf(op, filter.shape()[0]);
  const Expr groupInputs = filter.shape()[1], groupOutputs = filter.shape()[0] / groups;
  requireChannels(op, image, groupInputs * groups);
  const Value windows = deformedWindows(op, image, kernel);
  const Shape spatial = drop(windows.shape(), 3);
  const Value sums = op.matMul(
      concat({image.shape()[0], groups, groupOutputs}, spatial), {groupInputs, product(kernel)},
      [&](const Indices &at, const Indices &k) {
        return filter(concat({at[1] * groupOutputs + at[2], k[0]}, unflatten(k[1], kernel)));
      },
      [&](const Indices &at, const Indices &k) {
        return windows(concat({at[0], at[1] * groupInputs + k[0], k[1]}, drop(at, 3)));
      });
  return addBias(op, op.reshape(sums, concat({image.shape()[0], filter.shape()[0]}, spatial)), 3);
}

} // namespace

Value convolve(OpContext &op, const Value &image, const Value &filter) {
  const Shape kernel = kernelOf(op, image, filter);
  const int64_t groups = groupsOf(op, filter.shape()[0]);
  requireChannels(op, image, filter.shape()[1] * groups);
  const Slides slides = slideOver(op, drop(image.shape(), 2), kernel);
  std::vector<Window> windows;
  for (const Slide &slide : slides)
    windows.push_back({slide.stride, slide.dilation, slide.padBefore});
  return op.conv(concat({image.shape()[0], filter.shape()[0]}, extentsOf(slides, &Slide::output)),
                 image, filter, windows, groups);
}

Operators convolutionOperators() {
  return {
      {"Col2Im", importCol2Im},
      {"Conv", importConv},
      {"ConvTranspose", importConvTranspose},
      {"DeformConv", importDeformConv},
  };
}

} // namespace modelc
