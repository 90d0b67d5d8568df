// Error handling for the runtime, which returns status codes because it has no exceptions.
#pragma once

#include "modelc/runtime.h"
#include "runtime/core/text.h"

namespace modelc::runtime {

using Status = ModelcStatus;

/// Writes the message, if the caller wants one.
[[gnu::cold, gnu::noinline]] void report(ModelcError *error, const char *format,
                                         const Argument *arguments);

template <class... Values>
[[gnu::always_inline]] inline Status
fail(ModelcError *error, Status status, Format<sizeof...(Values)> format, const Values &...values) {
  const Argument arguments[] = {values...};
  report(error, format.text, arguments);
  return status;
}

inline Status fail(ModelcError *error, Status status, const char *message) {
  report(error, message, nullptr);
  return status;
}

/// Returns from the calling function if `call` fails.
#define MODELC_TRY(call)                                                                           \
  do {                                                                                             \
    if (const ModelcStatus failure = (call); failure != MODELC_OK)                                 \
      return failure;                                                                              \
  } while (false)

} // namespace modelc::runtime
