#include "runner/verdict.h"

#include "interpreter/rounding_noise.h"
#include "runner/channels.h"
#include "runner/reference.h"

#include <algorithm>
#include <cmath>

namespace modelc {
namespace {

/// A limit this loose was chosen by someone who expects channels to be far off.
constexpr double loosestCheckedLimit = 0.25;
/// One run's noise may be small by chance.
constexpr uint64_t noisyRuns = 3;
/// A library's rounding is one more draw of the noise, and may be larger than those seen.
constexpr double noiseMargin = 4;
/// Beyond this relative L2 error, a wrong library could not be told from a right one.
constexpr double largestExplainedError = 0.1;

bool hasFiniteElement(const Tensor &tensor) {
  for (int64_t i = 0; i < tensor.size(); ++i)
    if (std::isfinite(tensor.realAt(i)))
      return true;
  return false;
}

void checkChannels(Verdict &verdict, const Tensor &actual, const Tensor &expected,
                   std::string_view precision) {
  const std::optional<OffChannels> off = findOffChannels(actual, expected);
  if (!off)
    return;
  const int64_t extent = expected.extents()[off->axis];
  const std::string finding =
      fmt::format("{} of the {} slices along axis {} are far off for their own size, the first at "
                  "index {}, which the larger values elsewhere hide",
                  off->count, extent, off->axis, off->first);
  if (2 * off->count > extent &&
      off->errorToWhole > defaultRelativeL2(expected.dtype(), precision)) {
    verdict.matches = false;
    verdict.summary += "; but " + finding;
  } else {
    verdict.warnings.push_back(finding + "; --rtol and --atol judge each element");
  }
}

/// The relative spacing (epsilon) of the coarsest type that these outputs were computed in.
double spacingOf(std::string_view precision, std::span<const Tensor> outputs) {
  const auto has = [&](DType type) { return std::ranges::contains(outputs, type, &Tensor::dtype); };
  if (precision == "bf16" || has(DType::BFloat16))
    return 0x1p-8;
  return precision != "fp32" || has(DType::Float16) ? 0x1p-11 : 0;
}

bool haveSameBits(const Tensor &a, const Tensor &b) {
  return a.extents() == b.extents() && std::ranges::equal(a.bytes(), b.bytes());
}

/// Whether an error is no more than rounding, which has moved the output by `noise`, could cause.
bool isWithinNoise(const Tensor &actual, const Tensor &expected, double noise,
                   std::string_view precision) {
  const double limit = std::min(noiseMargin * noise, largestExplainedError);
  if (isFloat(expected.dtype()))
    return judge(actual, expected, {.relativeL2 = limit, .precision = std::string(precision)})
        .matches;
  return actual.extents() == expected.extents() && compare(actual, expected).relativeL2 <= limit;
}

} // namespace

Verdict judge(const Tensor &actual, const Tensor &expected, const Tolerance &tolerance) {
  Verdict verdict{compare(actual, expected, tolerance)};
  const bool isByRelativeL2 = isFloat(expected.dtype()) && !tolerance.rtol && !tolerance.atol;
  if (verdict.matches && isByRelativeL2 && tolerance.relativeL2.value_or(0) < loosestCheckedLimit)
    checkChannels(verdict, actual, expected, tolerance.precision);
  return verdict;
}

void warnIfNothingIsFinite(Verdict &verdict, const Tensor &expected) {
  if (verdict.matches && expected.size() > 0 && !hasFiniteElement(expected))
    verdict.warnings.emplace_back(
        "every element is NaN or infinite, so little was checked; give inputs like the real ones");
}

void allowForRounding(std::span<Verdict> verdicts, const Graph &model,
                      std::span<const Tensor> inputs, std::span<const Tensor> actual,
                      std::span<const Tensor> expected, std::string_view precision) {
  std::vector<double> noise(verdicts.size());
  std::vector<size_t> failed;
  for (size_t i = 0; i < verdicts.size(); ++i)
    if (!verdicts[i].matches && actual[i].dtype() == expected[i].dtype())
      failed.push_back(i);
  const std::vector<size_t> suspects = failed;

  for (uint64_t seed = 0; seed < noisyRuns && !failed.empty(); ++seed) {
    const RoundingNoise rounding{seed, spacingOf(precision, expected)};
    const auto noisy = interpretIfInRange(model, inputs, &rounding);
    if (!noisy)
      continue;
    std::erase_if(failed, [&](size_t i) {
      if (const double moved = compare((*noisy)[i], expected[i]).relativeL2; std::isfinite(moved))
        noise[i] = std::max(noise[i], moved);
      // If a noisy run gives exactly the library's bits, a near tie went the other way, which may
      // change the output by any amount.
      verdicts[i].matches = haveSameBits(actual[i], (*noisy)[i]) ||
                            isWithinNoise(actual[i], expected[i], noise[i], precision);
      return verdicts[i].matches;
    });
  }

  for (const size_t i : suspects) {
    if (!verdicts[i].matches && noiseMargin * noise[i] <= largestExplainedError)
      continue;
    verdicts[i].warnings.push_back(fmt::format(
        "on these inputs rounding alone moves it by {:.1e}, so {}; give inputs like the real ones",
        noise[i], verdicts[i].matches ? "the check is loose" : "a right library may fail too"));
    if (verdicts[i].matches)
      verdicts[i].summary = verdicts[i].summary.substr(0, verdicts[i].summary.find(';')) +
                            "; rounding explains the difference";
  }
}

} // namespace modelc
