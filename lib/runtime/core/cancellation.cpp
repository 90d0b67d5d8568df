#include "runtime/core/cancellation.h"

#include "runtime/linux/clock.h"

namespace modelc::runtime {
namespace {

/// Soon enough for someone who pressed Ctrl-C, and rare enough that a poll may wait for a lock.
constexpr int64_t pollNanoseconds = 100'000'000;
/// Thirty years. A much longer timeout would overflow in nanoseconds.
constexpr double longestTimeoutSeconds = 1e9;

} // namespace

Status Cancellation::begin(const ModelcRunOptions &given, ModelcError *error) {
  options = &given;
  deadline = nextPoll = never;
  const double seconds = given.timeout_seconds;
  if (!(seconds >= 0))
    return fail(error, MODELC_INVALID_ARGUMENT, "the timeout must be 0 or more seconds");
  if (!hasOperatingSystem)
    return seconds == 0 && !given.poll
               ? MODELC_OK
               : fail(error, MODELC_INVALID_ARGUMENT,
                      "there is no clock for a timeout or a poll; use 'cancel'");
  // The deadline is set by the exact clock and checked by the coarse one, so it is never early.
  if (seconds > 0 && seconds < longestTimeoutSeconds)
    deadline = nanosecondsNow() + static_cast<int64_t>(seconds * 1e9);
  if (given.poll)
    nextPoll = coarseNanosecondsNow() + pollNanoseconds;
  return MODELC_OK;
}

Status Cancellation::check(ModelcError *error) {
  if (options->cancel && __atomic_load_n(options->cancel, __ATOMIC_RELAXED) != 0)
    return fail(error, MODELC_STOPPED, "the run was cancelled");
  if (!hasOperatingSystem || (deadline == never && nextPoll == never))
    return MODELC_OK;
  const int64_t now = coarseNanosecondsNow();
  if (now >= deadline)
    return fail(error, MODELC_STOPPED, "the run took longer than its timeout");
  if (now < nextPoll)
    return MODELC_OK;
  if (options->poll(options->poll_data) != 0)
    return fail(error, MODELC_STOPPED, "the poll function stopped the run");
  nextPoll = coarseNanosecondsNow() + pollNanoseconds;
  return MODELC_OK;
}

} // namespace modelc::runtime
