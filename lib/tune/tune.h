// Tunes a model: measures its kernels' schedules on this machine, and keeps the fastest in a file.
#pragma once

#include "tune/library_testbed.h"
#include "tune/search.h"

namespace modelc {

struct TuneOptions {
  Path file;
  /// The budget, and a clock that has run since it began.
  double seconds = 120;
  Stopwatch clock;
  /// 0: as many as the process may use.
  int64_t threads = 0;
  /// Whether a CUDA build runs in the simulator. That only rehearses: its times are not a GPU's.
  bool simulates = false;
  /// Empty for seeded inputs.
  InputSource readInputs;
  /// The schedules to start from, where the file has none.
  Picks start;
  /// Its callbacks also get the tuner's stages, notes and warnings.
  CompileOptions compile;
};

/// Finds the mistakes that need no model to be seen, so that they are reported at once.
void checkOptions(const TuneOptions &options);

/// The file is written after each trial, so an interruption loses little.
SearchResult tune(Graph graph, const TuneOptions &options);

} // namespace modelc
