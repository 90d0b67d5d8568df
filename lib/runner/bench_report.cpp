#include "runner/bench_report.h"

#include "plan/report/main_operator.h"
#include "runner/rates.h"
#include "support/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace modelc {
namespace {

using Json = nlohmann::ordered_json;

Json orNull(std::optional<double> value) { return value ? Json(*value) : Json(); }

Json billionsPerSecond(std::optional<double> perCall, const KernelProfile &kernel) {
  if (!perCall || kernel.milliseconds == 0)
    return {};
  return Rate{*perCall * static_cast<double>(kernel.calls), kernel.milliseconds}
      .billionsPerSecond();
}

Json describe(const KernelProfile &kernel, const Profile &profile) {
  return {
      {"name", kernel.name},
      {"nodes", kernel.nodes},
      {"ops", kernel.ops},
      {"operator", mainOperatorOf(kernel.ops)},
      {"calls", kernel.calls},
      {"median_ms", kernel.milliseconds},
      {"gflops_per_s", billionsPerSecond(kernel.work.flops, kernel)},
      {"gb_per_s", billionsPerSecond(kernel.work.bytes, kernel)},
      {"share_of_peak_flops", orNull(arithmeticRate(kernel, profile).and_then(&Rate::shareOfPeak))},
      {"share_of_peak_bandwidth",
       orNull(memoryRate(kernel, profile).and_then(&Rate::shareOfPeak))}};
}

Json describe(const std::optional<Peaks> &peaks) {
  if (!peaks)
    return {};
  Json bandwidths = Json::array();
  for (const auto &[bytes, rate] : peaks->gigabytesPerSecond)
    bandwidths.push_back({{"bytes", static_cast<int64_t>(bytes)}, {"gb_per_s", rate}});
  return {{"source", peaks->source},
          {"gflops_per_s", peaks->gigaflopsPerSecond},
          {"bandwidths", bandwidths}};
}

} // namespace

std::string toText(const BenchReport &report, ProfileView view) {
  const Timing &timing = report.timing;
  std::string text = report.profile ? toText(*report.profile, view) : "";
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
  if (const std::optional<Profile> &profile = report.profile) {
    object["kernels"] = Json::array();
    for (const KernelProfile &kernel : profile->kernels)
      object["kernels"].push_back(describe(kernel, *profile));
    object["peaks"] = {{"cpu", describe(profile->cpuPeaks)}, {"cuda", describe(profile->gpuPeaks)}};
  }
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace modelc
