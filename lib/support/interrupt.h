// Cleans up child processes and temporary folders on Ctrl-C. The state is global, because a signal
// goes to the whole process.
#pragma once

#include "support/files.h"

#include <mutex>

namespace modelc {

/// From now on SIGINT, SIGTERM and SIGHUP end all child processes and remove each
/// TemporaryDirectory before they end this process. Call it before any thread starts.
void cleanUpOnInterrupt();

/// Cleans up in the same way and exits, for code that an exception cannot pass through.
[[noreturn]] void exitOutOfMemory();

/// While this is held, such a signal waits. Once one has come, this never returns.
std::unique_lock<std::recursive_mutex> deferInterrupts();

void removeOnInterrupt(const Path &folder);
void forgetOnInterrupt(const Path &folder);

} // namespace modelc
