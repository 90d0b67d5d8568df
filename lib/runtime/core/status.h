// Error handling for the runtime, which returns status codes because it has no exceptions.
#pragma once

#include "modelc/runtime.h"

namespace modelc::runtime {

using Status = ModelcStatus;

/// Writes the message, if the caller wants one, and returns `status`.
[[gnu::cold, gnu::format(printf, 3, 4)]] Status fail(ModelcError *error, Status status,
                                                     const char *format, ...);

/// Returns from the calling function if `call` fails.
#define MODELC_TRY(call)                                                                           \
  do {                                                                                             \
    if (const ModelcStatus failure = (call); failure != MODELC_OK)                                 \
      return failure;                                                                              \
  } while (false)

} // namespace modelc::runtime
