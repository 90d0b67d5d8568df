#include "runner/trace.h"

#include "plan/report/kernel_work.h"
#include "plan/report/main_operator.h"
#include "runner/timing.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace modelc {
namespace {

using Json = nlohmann::json;

constexpr int runsTried = 3;

enum Track : uint8_t { Run = 1, Cpu, Gpu };

Trace traceOnce(CompiledModel &model, const CompiledModel::Binding &binding) {
  Trace trace;
  trace.calls.reserve(mostTracedCalls);
  const Stopwatch stopwatch;
  model.run(binding, [&](const ModelcCall &call) {
    trace.isCutShort = trace.calls.size() == mostTracedCalls;
    if (!trace.isCutShort)
      trace.calls.push_back({static_cast<size_t>(call.index), stopwatch.milliseconds()});
  });
  trace.milliseconds = stopwatch.milliseconds();
  return trace;
}

Json naming(const char *what, Track track, std::string_view name) {
  return {{"ph", "M"}, {"pid", 1}, {"tid", track}, {"name", what}, {"args", {{"name", name}}}};
}

/// Times are in microseconds. Eighths of one are exact both in binary and in nanoseconds, so no
/// reader's rounding can make a slice overlap the next.
Json timed(Json slice, double startMs, double endMs) {
  const auto rounded = [](double ms) { return std::round(ms * 1000 * 8) / 8; };
  slice.update({{"ph", "X"},
                {"pid", 1},
                {"ts", rounded(startMs)},
                {"dur", rounded(endMs) - rounded(startMs)}});
  return slice;
}

Json sliceOf(const Json &entry, const Json &graph, const std::optional<std::string> &cpuLevel) {
  const std::vector<std::string> ops = entry.at("ops");
  return {{"name", ops.empty() ? entry["name"] : entry["nodes"].at(byImportance(ops).front())},
          {"cat", mainOperatorOf(ops)},
          {"tid", isOnGpu(entry, graph) ? Gpu : Cpu},
          {"args",
           {{"kernel", functionAt(cpuLevel, entry).value_or("")},
            {"nodes", entry["nodes"]},
            {"ops", ops}}}};
}

} // namespace

Trace traceRun(CompiledModel &model, const CompiledModel::Binding &binding) {
  Trace fastest = traceOnce(model, binding);
  for (int run = 1; run < runsTried; ++run)
    if (Trace other = traceOnce(model, binding); other.milliseconds < fastest.milliseconds)
      fastest = std::move(other);
  return fastest;
}

std::string toJson(const Trace &trace, const CompiledModel &model) {
  const Json graph = Json::parse(model.graphJson());
  std::vector<Json> slices;
  for (const Json &entry : graph.at("kernels"))
    slices.push_back(sliceOf(entry, graph, model.cpuLevel()));

  // Event by event, since one tree of them all would take many times the text's memory.
  std::string text;
  const auto add = [&](const Json &event) {
    text += text.empty() ? "{\"traceEvents\": [\n" : ",\n";
    text += event.dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  add(naming("process_name", Run, model.library().api().name()));
  add(naming("thread_name", Run, "run"));
  add(naming("thread_name", Cpu, "CPU"));
  if (model.library().usesGpu())
    add(naming("thread_name", Gpu, "GPU"));
  add(timed({{"name", "run"}, {"tid", Run}}, 0, trace.milliseconds));
  double startMs = 0;
  for (const auto &[kernel, endMs] : trace.calls)
    add(timed(slices.at(kernel), std::exchange(startMs, endMs), endMs));
  return text + "\n]}\n";
}

} // namespace modelc
