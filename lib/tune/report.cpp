#include "tune/report.h"

#include "runner/timing.h"
#include "support/text.h"

#include <ranges>

namespace modelc {
namespace {

std::string_view statusOf(const Contender &contender, const Contest &contest) {
  if (contender.changesResults)
    return "changes results";
  if (contender.schedule == contest.choice.schedule)
    return contender.schedule == contest.verdict ? "baseline, kept" : "baseline";
  if (contender.schedule == contest.verdict)
    return "kept";
  return contender.ratios.size() > 0 ? "timed" : "not timed";
}

/// A rival's time is its ratio times the baseline's, which takes out the machine's drift.
std::string timeColumns(const Contender &contender, const Contest &contest) {
  const double microseconds = 1000 * summarize(contest.baselineMs).medianMs;
  if (contender.schedule == contest.choice.schedule)
    return fmt::format("{:.2f}\t1.000\t{}", microseconds, contest.baselineMs.size());
  if (contender.ratios.size() == 0)
    return "\t\t0";
  const double ratio = contender.ratios.median();
  return fmt::format("{:.2f}\t{:.3f}\t{}", ratio * microseconds, ratio, contender.ratios.size());
}

} // namespace

std::string summaryOf(const SearchResult &result) {
  size_t tried = 0, offered = 0, winners = 0;
  for (const Contest &contest : result.contests) {
    tried += contest.triedNow();
    offered += contest.contenders.size() - 1;
    winners += contest.verdict != contest.choice.schedule;
  }
  const std::string work = fmt::format("timed {} of {} other schedules for {}", tried, offered,
                                       counted(result.contests.size(), "kernel", "kernels"));
  if (result.isConfirmed)
    return fmt::format("{}; with the {}, the model runs {:.3f} times as fast", work,
                       counted(winners, "winner", "winners"), 1 / result.whole.median());
  return fmt::format("{}; {}", work,
                     result.whole.size() == 0
                         ? "none was faster beyond the noise"
                         : "the whole model was no faster beyond the noise, so none is kept");
}

std::string candidateTable(const SearchResult &result) {
  std::string table = "key\tkernel\tcalls\tschedule\tcost\tmicroseconds\tratio\tsamples\tstatus\n";
  for (const Contest &contest : result.contests)
    for (const Contender &contender : contest.contenders)
      table += fmt::format("{}\t{}\t{}\t{}\t{:g}\t{}\t{}\n", printable(contest.choice.key),
                           contest.choice.description, contest.choice.calls.size(),
                           contender.schedule, contender.cost, timeColumns(contender, contest),
                           statusOf(contender, contest));
  return table;
}

std::string summaryOf(const Decisions &decisions) {
  using enum Decision::Source;
  const auto count = [&](Decision::Source source) -> size_t {
    return std::ranges::count(decisions | std::views::values, source, &Decision::source);
  };
  std::string text =
      fmt::format("{} from the tuning file, {} from the cost model",
                  counted(count(Picked), "kernel", "kernels"), count(CostModel) + count(Stale));
  if (count(Stale) > 0)
    text += fmt::format(" ({} whose recorded schedule no longer exists)", count(Stale));
  return text;
}

} // namespace modelc
