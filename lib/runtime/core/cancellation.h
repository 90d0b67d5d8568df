// Decides whether a run must end early, by the flag, the timeout and the poll of its options.
#pragma once

#include "runtime/core/basics.h"
#include "runtime/core/status.h"

namespace modelc::runtime {

class Cancellation {
public:
  /// Starts the timeout. `given` must outlive the run.
  Status begin(const ModelcRunOptions &given, ModelcError *error);

  bool isPossible() const { return options->cancel || deadline != never || options->poll; }
  /// Fails with MODELC_STOPPED if the run must end.
  Status check(ModelcError *error);

private:
  static constexpr int64_t never = INT64_MAX;

  const ModelcRunOptions *options = nullptr;
  int64_t deadline = never;
  int64_t nextPoll = never;
};

} // namespace modelc::runtime
