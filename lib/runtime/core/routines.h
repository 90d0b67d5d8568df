// Calls routines, the code that plug-ins link into a library, and keeps their state for one
// context.
#pragma once

#include "modelc/plugin.h"
#include "runtime/core/host_memory.h"
#include "runtime/core/program.h"

namespace modelc::runtime {

/// What a routine really gets. The runtime's own routines, whose calls share a state, rely on it.
struct CallArguments : ModelcArguments {
  const void *data;
};

class Routines : Immovable {
public:
  Status create(ModelcError *error);
  void destroy();
  Status run(int64_t call, const ModelcArguments &arguments, ModelcError *error) const;

private:
  Array<void *> states;
  int64_t createdCount = 0;
};

} // namespace modelc::runtime
