#include "runner/compare.h"

#include "runner/port_info.h"
#include "runner/tensor_text.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <ranges>

namespace modelc {
namespace {

/// Holds every 64-bit integer exactly, and the square of every double.
using Wide = long double;

Wide wideAt(const Tensor &tensor, int64_t position) {
  const Scalar value = tensor.at(position);
  if (isFloat(tensor.dtype()))
    return value.real();
  if (tensor.dtype() == DType::UInt64)
    return static_cast<uint64_t>(value.integer());
  return value.integer();
}

struct Differences {
  Wide squaredError = 0;
  Wide squaredExpected = 0;
  Wide largest = 0;
  int64_t largestAt = 0;
  /// Elements that fail on their own.
  int64_t wrong = 0;
  int64_t firstWrongAt = 0;
};

Differences measure(const Tensor &actual, const Tensor &expected, const Tolerance &tolerance) {
  const bool byElement = tolerance.rtol || tolerance.atol || !isFloat(expected.dtype());
  Differences found;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const Wide got = wideAt(actual, i);
    const Wide wanted = wideAt(expected, i);
    bool right = got == wanted || (std::isnan(got) && std::isnan(wanted));
    if (std::isfinite(got) && std::isfinite(wanted)) {
      const Wide error = std::abs(got - wanted);
      found.squaredError += error * error;
      found.squaredExpected += wanted * wanted;
      if (error > found.largest) {
        found.largest = error;
        found.largestAt = i;
      }
      right = !byElement ||
              error <= tolerance.atol.value_or(0) + tolerance.rtol.value_or(0) * std::abs(wanted);
    } else if (!right) {
      found.squaredError = found.largest = std::numeric_limits<Wide>::infinity();
    }
    if (!right && found.wrong++ == 0)
      found.firstWrongAt = i;
  }
  return found;
}

std::string describeElement(const Tensor &actual, const Tensor &expected, int64_t position) {
  const Extents extents = outerExtents(expected);
  Extents indices = extents;
  for (int64_t axis = std::ssize(indices) - 1, rest = position; axis >= 0; --axis) {
    indices[axis] = rest % extents[axis];
    rest /= extents[axis];
  }
  return fmt::format("at {}: {}, expected {}", toString(indices), elementText(actual, position),
                     elementText(expected, position));
}

Comparison compareStrings(const Tensor &actual, const Tensor &expected) {
  const int64_t count = elementCount(outerExtents(expected));
  auto wrong = std::views::iota(int64_t{0}, count) | std::views::filter([&](int64_t i) {
                 return stringAt(actual, i) != stringAt(expected, i);
               });
  if (wrong.empty())
    return {.matches = true, .summary = "the strings are equal"};
  return {.summary =
              fmt::format("{} of {} strings differ, the first {}", std::ranges::distance(wrong),
                          count, describeElement(actual, expected, wrong.front()))};
}

std::optional<double> relativeL2Limit(DType type, const Tolerance &tolerance) {
  if (!isFloat(type))
    return std::nullopt;
  if (!tolerance.isDefault())
    return tolerance.relativeL2;
  return defaultRelativeL2(type, tolerance.precision);
}

} // namespace

double defaultRelativeL2(DType type, std::string_view precision) {
  if (precision == "bf16" || type == DType::BFloat16 || byteSize(type) == 1)
    return 5e-2;
  if (precision == "fp16" || type == DType::Float16)
    return 1e-2;
  return precision == "tf32" ? 5e-3 : 1e-4;
}

Comparison compare(const Tensor &actual, const Tensor &expected, const Tolerance &tolerance) {
  if (typeName(actual) != typeName(expected))
    return {.summary = fmt::format("is {}, expected {}", typeName(actual), typeName(expected))};
  if (expected.holdsStrings())
    return compareStrings(actual, expected);

  const Differences found = measure(actual, expected, tolerance);
  const Wide ratio = found.squaredError == 0 ? 0 : found.squaredError / found.squaredExpected;
  Comparison result = {.relativeL2 = static_cast<double>(std::sqrt(ratio)),
                       .maxAbsoluteError = static_cast<double>(found.largest)};
  result.summary = fmt::format("relative L2 error {:.2e}, largest absolute error {:.2e}",
                               result.relativeL2, result.maxAbsoluteError);

  const std::optional<double> limit = relativeL2Limit(expected.dtype(), tolerance);
  if (found.wrong > 0)
    result.summary +=
        fmt::format("; {} of {} elements differ, the first {}", found.wrong, expected.size(),
                    describeElement(actual, expected, found.firstWrongAt));
  else if (limit && result.relativeL2 > *limit)
    result.summary += fmt::format("; the limit is {:g}, and the worst element is {}", *limit,
                                  describeElement(actual, expected, found.largestAt));
  else
    result.matches = true;
  return result;
}

} // namespace modelc
