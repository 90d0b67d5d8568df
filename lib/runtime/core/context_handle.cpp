#include "runtime/core/context_handle.h"

namespace modelc::runtime {

ContextHandle::~ContextHandle() {
  dropParentsThreads();
  if (!model.gpu() || !model.gpu()->isInherited())
    delete context;
  model.release();
}

Status ContextHandle::open(const ModelcContextOptions &given, ModelcError *error) {
  options = given;
  return use(error, [](const Context &) { return MODELC_OK; });
}

Status ContextHandle::createContext(ModelcError *error) {
  auto *fresh = new Context(model);
  const Status status = fresh ? fresh->open(options, error) : outOfHostMemory(error);
  if (status == MODELC_OK)
    context = fresh;
  else
    delete fresh;
  return status;
}

} // namespace modelc::runtime
