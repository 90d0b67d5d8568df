#include "runtime/core/routines.h"

namespace modelc::runtime {
namespace {

Status statusOf(const RoutineCall &call, const char *problem, ModelcError *error) {
  return problem ? fail(error, MODELC_PLUGIN_FAILED, "{}: {}", call.description, problem)
                 : MODELC_OK;
}

} // namespace

Status Routines::create(ModelcError *error) {
  MODELC_TRY(states.allocate(modelcProgram.routineCallCount, error));
  for (; createdCount < modelcProgram.routineCallCount; ++createdCount) {
    const RoutineCall &call = modelcProgram.routineCalls[createdCount];
    void *&state = states[createdCount];
    if (call.stateOwner != createdCount)
      state = states[call.stateOwner];
    else if (call.routine->create)
      MODELC_TRY(statusOf(call, call.routine->create(call.data, call.dataBytes, &state), error));
    else
      state = const_cast<void *>(call.data);
  }
  return MODELC_OK;
}

void Routines::destroy() {
  while (createdCount > 0) {
    const RoutineCall &call = modelcProgram.routineCalls[--createdCount];
    if (call.stateOwner == createdCount && call.routine->destroy)
      call.routine->destroy(states[createdCount]);
  }
}

Status Routines::run(int64_t call, const ModelcArguments &arguments, ModelcError *error) const {
  const RoutineCall &entry = modelcProgram.routineCalls[call];
  const CallArguments all{arguments, entry.data};
  return statusOf(entry, entry.routine->run(states[call], &all), error);
}

} // namespace modelc::runtime
