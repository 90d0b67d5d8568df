// A timeline of one run in Chrome's Trace Event format, which Perfetto opens.
#pragma once

#include "runner/compiled_model.h"

namespace modelc {

/// Later calls of a long loop are left out, or the file would be too large to open.
inline constexpr size_t mostTracedCalls = 200'000;

struct Trace {
  struct Call {
    /// Into the graph JSON's `kernels`.
    size_t kernel;
    /// Since the start of the run. It started when the call before it ended.
    double endMs;
  };
  std::vector<Call> calls;
  bool isCutShort = false;
  double milliseconds = 0;
};

/// The fastest of a few runs.
Trace traceRun(CompiledModel &model, const CompiledModel::Binding &binding);

/// One track has the run, and each device has one for its kernels.
std::string toJson(const Trace &trace, const CompiledModel &model);

} // namespace modelc
