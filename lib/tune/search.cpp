#include "tune/search.h"

#include "runner/timing.h"
#include "support/text.h"

#include <cmath>
#include <numeric>
#include <span>

namespace modelc {
namespace {

using enum Testbed::Side;

/// A pair is one measurement of each side. With fewer than this, nothing can beat the noise.
constexpr int fewestPairs = 6;
/// A trial measures for about as long as its build took, but more pairs than this add little.
constexpr int mostPairsInTrial = 24;
/// Each of the two last stages gets this share of the budget for measuring, within these limits.
constexpr double shareOfLastStage = 0.08;
constexpr int fewestPairsInLastStage = 12;
constexpr int mostPairsInLastStage = 200;
/// One trial in this many is a rematch, up to a limit.
constexpr double trialsPerRematch = 5;
constexpr int mostRematches = 6;
/// Lower than for a kernel: each winner has passed that test, and this one only guards against
/// their slowing the kernels around them.
constexpr double deviationsToConfirm = 1.5;
/// Builds and runs vary, so plans leave this much room.
constexpr double timeMargin = 1.1;
/// The rest of the budget is for writing the file and cleaning up.
constexpr double shareOfSearch = 0.98;

/// A candidate on trial.
struct Entry {
  Contest *contest;
  Contender *contender;

  const std::string &key() const { return contest->choice.key; }
};
using Entries = std::vector<Entry>;
using Nomination = Contender *(Contest::*)();

double millisecondsOf(const Contest &contest) { return summarize(contest.baselineMs).medianMs; }

class Search {
public:
  Search(Testbed &testbed, const SearchOptions &options) : testbed(testbed), options(options) {}

  SearchResult run() && {
    start();
    const int rematches = static_cast<int>(
        std::min<double>(options.seconds / trialSeconds() / trialsPerRematch, mostRematches));
    while (hasTimeForTrials(1 + rematches) && holdTrial(&Contest::nextUntried)) {
    }
    for (int i = 0; i < rematches && hasTimeForTrials(1); ++i)
      holdTrial(&Contest::nextForRematch);
    conclude();
    return std::move(result);
  }

private:
  void start() {
    options.onStage("building the baseline");
    const double begun = testbed.seconds();
    const std::vector<KernelChoice> choices = testbed.buildBaseline(options.start);
    const double built = testbed.seconds();
    const ChoiceTimes times = testbed.timeChoices(Baseline);
    buildSeconds = built - begun;
    pairSeconds = 2 * (testbed.seconds() - built);
    result.leastSeconds =
        (testbed.seconds() + (timeMargin * 2 * shortestTrialSeconds())) / shareOfSearch;

    for (const KernelChoice &choice : choices) {
      // It may be in a branch that these inputs do not take.
      if (!times.contains(choice.key))
        continue;
      result.contests.emplace_back(choice, triedBefore(choice)).baselineMs = {times.at(choice.key)};
    }
    std::ranges::stable_sort(result.contests, std::greater(), millisecondsOf);
    options.onProgress(result);
  }

  /// If the earlier winner is no longer offered, the candidates are others than were counted.
  size_t triedBefore(const KernelChoice &choice) const {
    const auto winner = options.start.find(choice.key);
    const bool isCurrent = winner != options.start.end() && winner->second == choice.schedule;
    return isCurrent && options.tried.contains(choice.key) ? options.tried.at(choice.key) : 0;
  }

  double secondsLeft() const { return (shareOfSearch * options.seconds) - testbed.seconds(); }
  bool hasTimeFor(double seconds) const { return timeMargin * seconds <= secondsLeft(); }

  int pairsIn(double seconds, int fewest, int most) const {
    return static_cast<int>(std::clamp<double>(seconds / pairSeconds, fewest, most));
  }
  int pairsInTrial() const { return pairsIn(buildSeconds, fewestPairs, mostPairsInTrial); }
  double trialSeconds() const { return buildSeconds + (pairsInTrial() * pairSeconds); }
  double shortestTrialSeconds() const { return buildSeconds + (fewestPairs * pairSeconds); }
  double lastStageSeconds() const {
    return buildSeconds + (pairSeconds * pairsIn(shareOfLastStage * options.seconds,
                                                 fewestPairsInLastStage, mostPairsInLastStage));
  }

  /// With a small budget, the first trial is short, and only leaves time to confirm what it finds.
  bool hasTimeForTrials(int count) const {
    return hasTimeFor(result.trials == 0 ? 2 * shortestTrialSeconds()
                                         : (count * trialSeconds()) + (2 * lastStageSeconds()));
  }

  Entries nominees(Nomination nominate) {
    Entries entries;
    for (Contest &contest : result.contests)
      if (Contender *contender = (contest.*nominate)())
        entries.push_back({&contest, contender});
    return entries;
  }

  /// Of entries that share a call, keeps the one with the most time to gain for each trial spent.
  static Entries withoutClashes(Entries entries) {
    std::ranges::stable_sort(entries, std::greater(), [](const Entry &entry) {
      return millisecondsOf(*entry.contest) / static_cast<double>(1 + entry.contest->triedNow());
    });
    Entries kept;
    std::set<size_t> taken;
    for (const Entry &entry : entries) {
      const std::set<size_t> &calls = entry.contest->choice.calls;
      if (std::ranges::any_of(calls, [&](size_t call) { return taken.contains(call); }))
        continue;
      taken.insert(calls.begin(), calls.end());
      kept.push_back(entry);
    }
    return kept;
  }

  /// False if there was nothing to try.
  bool holdTrial(Nomination nominate) {
    const Entries entries = withoutClashes(nominees(nominate));
    if (entries.empty())
      return false;
    options.onStage(fmt::format("trial {}, of {}; {} faster so far", result.trials + 1,
                                counted(entries.size(), "kernel", "kernels"),
                                nominees(&Contest::clearWinner).size()));
    tryOut(entries);
    setVerdicts(nominees(&Contest::clearWinner));
    options.onProgress(result);
    return true;
  }

  /// If the results are wrong, bisects to find the candidate at fault.
  void tryOut(std::span<const Entry> entries) {
    const std::optional<std::string> fault = build(entries);
    if (!fault) {
      measure(entries, pairsInTrial(), shortestTrialSeconds());
    } else if (entries.size() == 1) {
      const auto &[contest, contender] = entries.front();
      contender->changesResults = true;
      options.onWarning(modelError("'{}' is not used for {}: {}", contender->schedule,
                                   contest->choice.description, *fault));
    } else {
      const size_t half = entries.size() / 2;
      for (const auto part : {entries.first(half), entries.subspan(half)})
        if (hasTimeForTrials(1))
          tryOut(part);
    }
  }

  std::optional<std::string> build(std::span<const Entry> entries) {
    Picks picks = options.start;
    for (const Entry &entry : entries)
      picks[entry.key()] = entry.contender->schedule;
    const double begun = testbed.seconds();
    std::optional<std::string> fault = testbed.buildRival(picks);
    buildSeconds = std::midpoint(buildSeconds, testbed.seconds() - begun);
    return fault;
  }

  /// Measures both sides `count` times, or until only `reserve` seconds are left. They take turns
  /// at going first.
  void alternate(int count, double reserve, const auto &time, const auto &onPair) {
    for (int pair = 0; pair < count && hasTimeFor(pairSeconds + reserve); ++pair) {
      const double begun = testbed.seconds();
      const bool isRivalFirst = pair % 2 == 0;
      const auto first = time(isRivalFirst ? Rival : Baseline);
      const auto second = time(isRivalFirst ? Baseline : Rival);
      onPair(isRivalFirst ? second : first, isRivalFirst ? first : second);
      pairSeconds = std::lerp(pairSeconds, testbed.seconds() - begun, 1.0 / fewestPairs);
    }
  }

  /// Times the rival that was built with these entries. Returns those that win on this alone.
  Entries measure(std::span<const Entry> entries, int pairs, double reserve) {
    std::map<std::string, Ratios> fresh;
    alternate(
        pairs, reserve, [&](Testbed::Side side) { return testbed.timeChoices(side); },
        [&](const ChoiceTimes &baseline, const ChoiceTimes &rival) {
          for (const Entry &entry : entries) {
            // A preparation may be gone with its reader's old schedule.
            if (!baseline.contains(entry.key()) || !rival.contains(entry.key()))
              continue;
            const double ratio = rival.at(entry.key()) / baseline.at(entry.key());
            entry.contest->baselineMs.push_back(baseline.at(entry.key()));
            entry.contender->ratios.add(ratio);
            fresh[entry.key()].add(ratio);
          }
        });
    ++result.trials;
    Entries winners;
    for (const Entry &entry : entries) {
      ++entry.contender->trials;
      if (isWin(fresh[entry.key()]))
        winners.push_back(entry);
    }
    return winners;
  }

  void setVerdicts(const Entries &winners) {
    for (Contest &contest : result.contests)
      contest.verdict = contest.choice.schedule;
    for (const auto &[contest, contender] : winners)
      contest->verdict = contender->schedule;
  }

  bool buildsRight(const Entries &entries) {
    if (entries.empty() || !hasTimeFor(buildSeconds))
      return false;
    const std::optional<std::string> fault = build(entries);
    if (fault)
      options.onWarning(modelError("the fastest schedules are not used together: {}", *fault));
    return !fault;
  }

  /// Returns the winners, and leaves the rival built with them. A leader was picked for its good
  /// measurements, so given the time it must win again on new ones.
  Entries buildWinners() {
    if (!hasTimeFor(2 * shortestTrialSeconds())) {
      const Entries winners = nominees(&Contest::clearWinner);
      return buildsRight(winners) ? winners : Entries();
    }
    const Entries leaders = nominees(&Contest::leader);
    options.onStage(fmt::format("timing {} again", counted(leaders.size(), "leader", "leaders")));
    if (!buildsRight(leaders))
      return {};
    const double half = (secondsLeft() / timeMargin - buildSeconds) / 2;
    const Entries winners = measure(leaders, mostPairsInLastStage, buildSeconds + half);
    return winners.size() == leaders.size() || buildsRight(winners) ? winners : Entries();
  }

  void conclude() {
    const Entries winners = buildWinners();
    if (!winners.empty()) {
      options.onStage(fmt::format("timing the whole model with {}",
                                  counted(winners.size(), "winner", "winners")));
      alternate(
          mostPairsInLastStage, pairSeconds,
          [&](Testbed::Side side) { return testbed.timeModel(side); },
          [&](double baseline, double rival) { result.whole.add(rival / baseline); });
    }
    result.isConfirmed = result.whole.showGain(deviationsToConfirm);
    setVerdicts(result.isConfirmed ? winners : Entries());
  }

  Testbed &testbed;
  const SearchOptions &options;
  SearchResult result;
  /// What these have lately taken.
  double buildSeconds = 0;
  double pairSeconds = 0;
};

} // namespace

SearchResult search(Testbed &testbed, const SearchOptions &options) {
  return Search(testbed, options).run();
}

} // namespace modelc
