// Calls routines, the code that plug-ins link into a library, and keeps their state for one
// context.
#pragma once

#include "modelc/plugin.h"
#include "runtime/core/host_memory.h"
#include "runtime/core/program.h"

namespace modelc::runtime {

/// The arguments with the call's own data added. The runtime's built-in routines need it, because
/// their calls share one state.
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
