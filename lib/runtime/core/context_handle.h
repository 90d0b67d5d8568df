// What a ModelcContext points to: a Context, kept usable across a fork.
#pragma once

#include "runtime/core/context.h"

namespace modelc::runtime {

/// The child of a fork has none of the parent's other threads. So it must not wait for the workers,
/// and a Context that another thread was using may be in any state: it is leaked, and made anew.
class ContextHandle : public HeapAllocated {
public:
  explicit ContextHandle(Model &model) : model(model) { model.retain(); }
  ~ContextHandle();

  Status open(const ModelcContextOptions &given, ModelcError *error);

  /// Calls `work` with a Context that this process may use.
  template <class Work> Status use(ModelcError *error, Work work) {
    if (model.gpu())
      MODELC_TRY(model.gpu()->checkProcess(error));
    dropParentsThreads();
    markInUse(true);
    Status status = context ? MODELC_OK : createContext(error);
    if (status == MODELC_OK)
      status = work(*context);
    markInUse(false);
    return status;
  }

private:
  void dropParentsThreads() {
    // Only one thread uses a context at a time, so if it is marked as in use, the process forked
    // while another thread was using it.
    if (isInUse)
      context = nullptr;
    else if (context)
      context->forgetParentsWorkers();
  }

  /// The fence keeps changes to the Context between the two marks, as a forked child sees them.
  void markInUse(bool value) {
    __atomic_store_n(&isInUse, value, __ATOMIC_RELEASE);
    __atomic_thread_fence(__ATOMIC_RELEASE);
  }

  Status createContext(ModelcError *error);

  Model &model;
  ModelcContextOptions options = {};
  Context *context = nullptr;
  bool isInUse = false;
};

} // namespace modelc::runtime
