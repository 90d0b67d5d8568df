#include "runtime/core/status.h"

#include "runtime/core/libc.h"

namespace modelc::runtime {

Status fail(ModelcError *error, Status status, const char *format, ...) {
  if (error) {
    va_list arguments;
    va_start(arguments, format);
    libc::vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
  }
  return status;
}

} // namespace modelc::runtime
