// Finds the launches that a CUDA build makes.
#pragma once

#include "models/targets.h"

#include <nlohmann/json.hpp>

namespace modelc::test {

inline TestTarget hopper(Precision precision = Precision::Fp32) {
  TestTarget target = simulatedCuda().in(precision);
  target.options.nvcc.architectures = {"sm_90"};
  return target;
}

/// What runs at some sizes.
struct SeenLaunch {
  std::string schedule;
  int64_t blocks = 0;
  std::shared_ptr<const Kernel> kernel;
};

/// The launches outside loops that have blocks, with all tensors aligned.
inline std::vector<SeenLaunch> launchesOf(const Model &model, TestTarget target,
                                          const DimensionValues &sizes = {}) {
  const auto valueOf = [&](const Expr &e) {
    Substitution values;
    for (const Expr &symbol : collect({e}, Op::Symbol))
      values[symbol] = sizes.at(symbol.name());
    return substitute(e, values).asInteger().value();
  };
  std::vector<SeenLaunch> seen;
  target.options.onPlan = [&](const Plan &plan) {
    for (const Step &step : plan.steps) {
      const auto *called = std::get_if<CallStep>(&step.kind);
      if (!called || valueOf(called->call.condition) == 0)
        continue;
      const Variant &taken = *std::ranges::find_if(called->call.variants, valueOf, &Variant::guard);
      for (const Launch &launch : taken.launches)
        if (const int64_t blocks = valueOf(launch.kernel->task.extent()); blocks > 0)
          seen.push_back(
              {launch.details.empty() ? "" : std::get<std::string>(launch.details[0].second),
               blocks, launch.kernel});
    }
  };
  planOf(model, target);
  return seen;
}

} // namespace modelc::test
