// The testbed of real libraries, which it compiles, loads and runs in this process.
#pragma once

#include "cuda/simulator/simulator.h"
#include "driver/compile.h"
#include "runner/timing.h"
#include "tune/testbed.h"
#include "tune/workload.h"

namespace modelc {

/// The inputs to run on, given their names.
using InputSource = std::function<std::vector<Tensor>(std::span<const std::string>)>;

/// It times kernels through a run's observer, which works on any device.
class LibraryTestbed final : public Testbed {
public:
  /// With no `readInputs`, it seeds some. `clock` has run since tuning began.
  LibraryTestbed(Graph graph, CompileOptions options, int64_t threads, InputSource readInputs,
                 Stopwatch clock, bool simulates = false);
  ~LibraryTestbed() override;

  double seconds() const override { return clock.milliseconds() / 1000; }
  std::vector<KernelChoice> buildBaseline(const Picks &picks) override;
  std::optional<std::string> buildRival(const Picks &picks) override;
  ChoiceTimes timeChoices(Side side) override;
  double timeModel(Side side) override;

private:
  class Build;

  std::unique_ptr<Build> build(const Picks &picks);
  Build &buildOn(Side side) { return side == Side::Baseline ? *baseline : *rival; }

  Graph graph;
  CompileOptions options;
  int64_t threads;
  InputSource readInputs;
  Stopwatch clock;
  bool simulates;
  /// It outlives the builds that run in it.
  std::optional<cuda::Simulator> simulator;

  Workload workload;
  std::unique_ptr<Build> baseline, rival;
  /// The baseline's outputs, and then its states.
  std::vector<Tensor> expected;
};

} // namespace modelc
