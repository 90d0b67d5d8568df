#include "runner/bench_report.h"

#include "support/text.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace modelc {
namespace {

using Json = nlohmann::ordered_json;

/// Keeps a row to about a line; the JSON has all the names.
constexpr size_t namesShown = 3;

std::string durationText(double milliseconds) {
  return milliseconds < 0.1 ? fmt::format("{:.2f} us", milliseconds * 1000)
                            : fmt::format("{:.3f} ms", milliseconds);
}

std::string rateText(std::optional<double> rate) {
  return rate.value_or(0) > 0 ? fmt::format("{:.1f}", *rate) : "-";
}

std::string abridged(std::span<const std::string> names, std::string_view separator) {
  const std::span shown = names.first(std::min(names.size(), namesShown));
  std::string text = printable(fmt::to_string(fmt::join(shown, separator)));
  if (names.size() > shown.size())
    text += fmt::format(" and {} more", names.size() - shown.size());
  return text;
}

std::string profileText(const std::vector<KernelProfile> &kernels) {
  double totalMs = 0;
  for (const KernelProfile &kernel : kernels)
    totalMs += kernel.milliseconds;
  constexpr const char *row = "{:>12} {:>6} {:>6} {:>8} {:>7}  {}\n";
  std::string text = fmt::format(row, "time", "share", "calls", "GFLOP/s", "GB/s", "kernel");
  for (const KernelProfile &kernel : kernels) {
    const double share = totalMs > 0 ? kernel.milliseconds / totalMs : 0;
    text += fmt::format(row, durationText(kernel.milliseconds), fmt::format("{:.1f}%", 100 * share),
                        kernel.calls, rateText(kernel.gigaflopsPerSecond),
                        rateText(kernel.gigabytesPerSecond),
                        fmt::format("{} ({}): {}", kernel.name, abridged(kernel.ops, "+"),
                                    abridged(kernel.nodes, ", ")));
  }
  return text;
}

Json orNull(std::optional<double> value) { return value ? Json(*value) : Json(); }

} // namespace

std::string toText(const BenchReport &report) {
  const Timing &timing = report.timing;
  std::string text = report.kernels ? profileText(*report.kernels) + "\n" : "";
  text += fmt::format("median {}, p90 {}, p99 {}, min {} over {} runs",
                      durationText(timing.medianMs), durationText(timing.p90Ms),
                      durationText(timing.p99Ms), durationText(timing.minMs), timing.runs);
  for (const auto &[name, value] : report.dimensions)
    text += fmt::format(", {}={}", printable(name), value);
  text += fmt::format("\nload {}, first run {}", durationText(report.loadMs),
                      durationText(report.firstRunMs));
  return text + (report.cpuLevel ? fmt::format(", CPU level {}\n", *report.cpuLevel) : "\n");
}

std::string toJson(const BenchReport &report) {
  const Timing &timing = report.timing;
  Json object = {{"median_ms", timing.medianMs},
                 {"p90_ms", timing.p90Ms},
                 {"p99_ms", timing.p99Ms},
                 {"min_ms", timing.minMs},
                 {"runs", timing.runs},
                 {"load_ms", report.loadMs},
                 {"first_run_ms", report.firstRunMs},
                 {"dimensions", report.dimensions},
                 {"cpu_level", report.cpuLevel ? Json(*report.cpuLevel) : Json()}};
  if (report.kernels) {
    object["kernels"] = Json::array();
    for (const KernelProfile &kernel : *report.kernels)
      object["kernels"].push_back({{"name", kernel.name},
                                   {"nodes", kernel.nodes},
                                   {"ops", kernel.ops},
                                   {"calls", kernel.calls},
                                   {"median_ms", kernel.milliseconds},
                                   {"gflops_per_s", orNull(kernel.gigaflopsPerSecond)},
                                   {"gb_per_s", orNull(kernel.gigabytesPerSecond)}});
  }
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace modelc
