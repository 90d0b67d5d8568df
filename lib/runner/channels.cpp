#include "runner/channels.h"

#include <cmath>

namespace modelc {
namespace {

/// Fewer elements could all be near zero by chance, where any error is relatively large.
constexpr int64_t smallestChannel = 16;
/// A channel is off above this relative L2 error. Even rounding to 8 bits stays far below it.
constexpr double offError = 0.25;
/// Errors below this share of the whole tensor's RMS, about 100 float32 roundings, are ignored. A
/// value that cancels to zero, or lies on a sigmoid's tail, may be off by that much however small
/// it is.
constexpr double roundingFloor = 1e-5;
/// An all-zero channel is off if its expected values exceed this. Smaller ones may have underflowed
/// in a sigmoid or a softmax.
constexpr double smallestLostValue = 1e-7;

/// Sums of squares, over the finite elements. They cannot overflow in a long double.
struct Channel {
  long double error = 0;
  long double expected = 0;
  long double actual = 0;
};

std::vector<Channel> measureChannels(const Tensor &actual, const Tensor &expected, size_t axis) {
  const Extents &extents = expected.extents();
  const int64_t stride = elementCount({extents.begin() + axis + 1, extents.end()});
  std::vector<Channel> channels(extents[axis]);
  for (int64_t i = 0; i < expected.size(); ++i) {
    const long double got = actual.realAt(i), wanted = expected.realAt(i);
    if (!std::isfinite(got) || !std::isfinite(wanted))
      continue;
    Channel &channel = channels[i / stride % extents[axis]];
    channel.error += (got - wanted) * (got - wanted);
    channel.expected += wanted * wanted;
    channel.actual += got * got;
  }
  return channels;
}

OffChannels findAlong(const Tensor &actual, const Tensor &expected, size_t axis) {
  const std::vector<Channel> channels = measureChannels(actual, expected, axis);
  const int64_t channelSize = expected.size() / std::ssize(channels);
  long double typical = 0;
  for (const Channel &channel : channels)
    typical += channel.expected / std::ssize(channels);

  OffChannels off{.axis = axis};
  long double errors = 0;
  for (int64_t i = 0; i < std::ssize(channels); ++i) {
    const Channel &channel = channels[i];
    const bool isLost =
        channel.actual == 0 && std::sqrt(channel.expected / channelSize) > smallestLostValue;
    const bool isAboveRounding = std::sqrt(channel.error / typical) > roundingFloor;
    if (std::sqrt(channel.error / channel.expected) > offError && (isAboveRounding || isLost)) {
      off.first = off.count++ == 0 ? i : off.first;
      errors += channel.error;
      off.errorToWhole = static_cast<double>(std::sqrt(errors / off.count / typical));
    }
  }
  return off;
}

} // namespace

std::optional<OffChannels> findOffChannels(const Tensor &actual, const Tensor &expected) {
  const Extents &extents = expected.extents();
  std::optional<OffChannels> worst;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] < 2 || expected.size() / extents[axis] < smallestChannel)
      continue;
    const OffChannels off = findAlong(actual, expected, axis);
    if (off.count > 0 &&
        (!worst || off.count * extents[worst->axis] > worst->count * extents[axis]))
      worst = off;
  }
  return worst;
}

} // namespace modelc
