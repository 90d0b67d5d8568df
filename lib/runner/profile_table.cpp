#include "runner/profile_table.h"

#include "plan/report/main_operator.h"
#include "runner/rates.h"
#include "runner/timing.h"
#include "support/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

using Names = std::vector<std::string>;

/// Keeps a row to about a line; the JSON has all the names.
constexpr size_t opsShown = 3, nodesShown = 2;

struct Row {
  /// The slowest first.
  std::vector<const KernelProfile *> kernels;
  int64_t calls = 0;
  double milliseconds = 0;
};

std::vector<Row> rowsOf(const Profile &profile, ProfileView view) {
  std::vector<Row> rows;
  std::map<std::string, size_t> positions;
  for (const KernelProfile &kernel : profile.kernels) {
    if (kernel.calls == 0)
      continue;
    const std::string key = view == ProfileView::Kernel     ? kernel.name
                            : view == ProfileView::Operator ? mainOperatorOf(kernel.ops)
                                                            : std::to_string(rows.size());
    const auto [position, isNew] = positions.try_emplace(key, rows.size());
    Row &row = isNew ? rows.emplace_back() : rows[position->second];
    row.kernels.push_back(&kernel);
    row.calls += kernel.calls;
    row.milliseconds += kernel.milliseconds;
  }
  for (Row &row : rows)
    std::ranges::stable_sort(row.kernels, std::greater(), &KernelProfile::milliseconds);
  if (view != ProfileView::Order)
    std::ranges::stable_sort(rows, std::greater(), &Row::milliseconds);
  return rows;
}

void addOnce(Names &names, const std::string &name) {
  if (!std::ranges::contains(names, name))
    names.push_back(name);
}

std::string abridged(const Names &names, size_t most, std::string_view separator) {
  const std::string text =
      printable(fmt::to_string(fmt::join(names | std::views::take(most), separator)));
  return names.size() > most ? fmt::format("{} and {} more", text, names.size() - most) : text;
}

/// The nodes of one launch, or the main node of each of several.
Names nodesOf(const Row &row) {
  Names nodes;
  for (const KernelProfile *kernel : row.kernels)
    for (const size_t position : byImportance(kernel->ops)) {
      addOnce(nodes, kernel->nodes.at(position));
      if (row.kernels.size() > 1)
        break;
    }
  return nodes;
}

std::string titleOf(const Row &row, ProfileView view) {
  const KernelProfile &slowest = *row.kernels.front();
  if (view == ProfileView::Operator)
    return printable(mainOperatorOf(slowest.ops));
  Names ops;
  for (const size_t position : byImportance(slowest.ops))
    addOnce(ops, slowest.ops[position]);
  return fmt::format("{} ({}{})", printable(slowest.name),
                     printable(fmt::to_string(fmt::join(ops | std::views::take(opsShown), "+"))),
                     ops.size() > opsShown ? "+..." : "");
}

/// Two columns, for those of the row's kernels that have the rate, if they take most of its time.
std::string rateColumns(const Row &row, const Profile &profile, decltype(memoryRate) rateOf) {
  Rate rate;
  for (const KernelProfile *kernel : row.kernels)
    rate += rateOf(*kernel, profile).value_or(Rate{});
  const bool isShown = rate.milliseconds > row.milliseconds / 2;
  const std::optional<double> share = isShown ? rate.shareOfPeak() : std::nullopt;
  return fmt::format("{:>8} {:>5}", isShown ? fmt::format("{:.1f}", rate.billionsPerSecond()) : "-",
                     share ? fmt::format("{:.0f}%", 100 * *share) : "-");
}

std::string peaksText(std::string_view device, const Peaks &peaks) {
  const auto [slowest, fastest] =
      std::ranges::minmax(peaks.gigabytesPerSecond | std::views::values);
  return fmt::format("{} peak, {}: {:.0f} GFLOP/s in fp32, {:.0f} GB/s{}\n", device, peaks.source,
                     peaks.gigaflopsPerSecond.at("fp32"), slowest,
                     fastest > slowest ? fmt::format(" (up to {:.0f} from a cache)", fastest) : "");
}

} // namespace

std::string toText(const Profile &profile, ProfileView view) {
  const std::vector<Row> rows = rowsOf(profile, view);
  double totalMs = 0;
  for (const Row &row : rows)
    totalMs += row.milliseconds;

  constexpr const char *columns = "{:>11} {:>6} {:>6} {:>14} {:>14}  {}: {}\n";
  std::string text = fmt::format(columns, "time", "share", "calls", "GFLOP/s  peak", "GB/s  peak",
                                 view == ProfileView::Operator ? "operator" : "kernel", "nodes");
  for (const Row &row : rows)
    text += fmt::format(columns, durationText(row.milliseconds),
                        fmt::format("{:.1f}%", totalMs > 0 ? 100 * row.milliseconds / totalMs : 0),
                        row.calls, rateColumns(row, profile, arithmeticRate),
                        rateColumns(row, profile, memoryRate), titleOf(row, view),
                        abridged(nodesOf(row), nodesShown, ", "));
  text += "\n";
  if (profile.cpuPeaks)
    text += peaksText("CPU", *profile.cpuPeaks);
  if (profile.gpuPeaks)
    text += peaksText("GPU", *profile.gpuPeaks);
  return text;
}

} // namespace modelc
