#include "cpu/gemm/run_packing.h"

#include <algorithm>
#include <deque>

namespace modelc::cpu {
namespace {

constexpr int largestSafeTotal = INT16_MAX / UINT8_MAX;
/// How many unfinished runs a group is offered to. More would rarely find it a place.
constexpr size_t mostOpenRuns = 48;

/// Some groups, and for each sum the total of their positive and of their negative weights.
struct Run {
  std::vector<int8_t> weights;
  std::vector<int64_t> places;
  std::vector<int16_t> totals;

  Run(std::span<const int8_t> group, int64_t place)
      : weights(std::from_range, group), places{place}, totals(group.size()) {
    for (size_t i = 0; i < group.size(); i += 2) {
      totals[i] = std::max<int>(group[i], 0) + std::max<int>(group[i + 1], 0);
      totals[i + 1] = std::max(-group[i], 0) + std::max(-group[i + 1], 0);
    }
  }

  bool isSafe() const { return std::ranges::max(totals) <= largestSafeTotal; }

  bool isSafeWith(const Run &other) const {
    int16_t largest = 0;
    for (size_t i = 0; i < totals.size(); ++i)
      largest = std::max<int16_t>(largest, totals[i] + other.totals[i]);
    return largest <= largestSafeTotal;
  }

  void append(const Run &other) {
    weights.insert(weights.end(), other.weights.begin(), other.weights.end());
    places.insert(places.end(), other.places.begin(), other.places.end());
    std::ranges::transform(totals, other.totals, totals.begin(), std::plus());
  }
};

} // namespace

void PackedRuns::add(std::span<const int8_t> groups, size_t groupBytes, size_t length) {
  std::deque<Run> open;
  const auto close = [&](const std::deque<Run>::iterator &run) {
    run->weights.resize(length * groupBytes);
    run->places.resize(length);
    weights.insert(weights.end(), run->weights.begin(), run->weights.end());
    places.insert(places.end(), run->places.begin(), run->places.end());
    open.erase(run);
  };
  // First fit.
  const auto offer = [&](Run group) {
    auto run = std::ranges::find_if(open, [&](const Run &r) { return r.isSafeWith(group); });
    if (run == open.end())
      run = open.insert(run, std::move(group));
    else
      run->append(group);
    if (run->places.size() == length)
      close(run);
    else if (open.size() > mostOpenRuns)
      close(open.begin());
  };

  for (size_t place = 0; place * groupBytes < groups.size(); ++place) {
    Run whole(groups.subspan(place * groupBytes, groupBytes), place);
    if (whole.isSafe()) {
      offer(std::move(whole));
      continue;
    }
    std::vector<int8_t> half = whole.weights, rest = whole.weights;
    for (size_t i = 0; i < groupBytes; ++i)
      rest[i] -= half[i] /= 2;
    offer({half, static_cast<int64_t>(place)});
    offer({rest, static_cast<int64_t>(place)});
  }
  while (!open.empty())
    close(open.begin());
}

} // namespace modelc::cpu
