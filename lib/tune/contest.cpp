#include "tune/contest.h"

namespace modelc {
namespace {

/// Where a library lies in memory changes a kernel's time by about this much.
constexpr double leastGain = 0.01;
/// One in forty that are no faster passes by chance. It takes six measurements at least.
constexpr double deviationsToWin = 2;

bool looksFaster(const Contender &contender) {
  return !contender.changesResults && contender.ratios.median() < 1 - leastGain;
}

/// Of those that are eligible, the one whose rank is least.
Contender *best(std::vector<Contender> &contenders, const auto &isEligible, const auto &rank) {
  Contender *found = nullptr;
  for (Contender &contender : contenders)
    if (isEligible(contender) && (!found || rank(contender) < rank(*found)))
      found = &contender;
  return found;
}

double medianOf(const Contender &contender) { return contender.ratios.median(); }

} // namespace

bool isWin(const Ratios &ratios) {
  return ratios.median() < 1 - leastGain && ratios.showGain(deviationsToWin);
}

Contest::Contest(KernelChoice given, size_t triedBefore)
    : choice(std::move(given)), triedBefore(triedBefore), verdict(choice.schedule) {
  for (const auto &[schedule, cost] : choice.candidates)
    if (!std::ranges::contains(contenders, schedule, &Contender::schedule))
      contenders.push_back({schedule, cost});
  std::ranges::stable_sort(contenders, {}, &Contender::cost);
}

Contender *Contest::nextUntried() {
  // The model is then sensitive to how this kernel rounds, and finding that out takes builds.
  if (std::ranges::any_of(contenders, &Contender::changesResults))
    return nullptr;
  const size_t first = triedBefore < contenders.size() ? triedBefore : 0;
  for (size_t i = 0; i < contenders.size(); ++i) {
    Contender &contender = contenders[(first + i) % contenders.size()];
    if (contender.trials == 0 && contender.schedule != choice.schedule)
      return &contender;
  }
  return nullptr;
}

/// The best of many noisy measurements is partly luck, so one that has had fewer is favoured.
Contender *Contest::nextForRematch() {
  constexpr double handicapPerTrial = 0.02;
  return best(contenders, looksFaster, [](const Contender &contender) {
    return medianOf(contender) + (handicapPerTrial * contender.trials);
  });
}

Contender *Contest::leader() {
  return best(contenders, looksFaster, [](const Contender &contender) {
    return std::pair(contender.trials < 2, medianOf(contender));
  });
}

Contender *Contest::clearWinner() {
  const auto hasWon = [](const Contender &one) { return looksFaster(one) && isWin(one.ratios); };
  return best(contenders, hasWon, medianOf);
}

size_t Contest::triedNow() const {
  return std::ranges::count_if(contenders, [](const Contender &contender) {
    return contender.trials > 0 || contender.changesResults;
  });
}

size_t Contest::triedSoFar() const {
  size_t count = std::min(triedBefore, contenders.size());
  while (count < contenders.size() &&
         (contenders[count].trials > 0 || contenders[count].schedule == choice.schedule))
    ++count;
  return count;
}

} // namespace modelc
