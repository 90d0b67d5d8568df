#include "runtime/core/status.h"

namespace modelc::runtime {

void report(ModelcError *error, const char *format, const Argument *arguments) {
  if (error)
    formatInto(error->message, sizeof error->message, format, arguments);
}

} // namespace modelc::runtime
