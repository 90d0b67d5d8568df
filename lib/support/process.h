// Finds and runs other programs, such as nvcc, and captures their output.
#pragma once

#include "support/files.h"

#include <optional>
#include <string>
#include <vector>

namespace modelc {

struct ProcessResult {
  /// The exit code, or 128 plus the signal that ended the process.
  int status = 0;
  std::string output;
  std::string errors;
};

/// Runs a program to its end, without a shell. `arguments[0]` is looked up on the PATH.
/// Its TMPDIR is `temporaries`, or else a folder that is removed afterwards.
ProcessResult runProcess(const std::vector<std::string> &arguments,
                         const Path &workingDirectory = {}, const Path &temporaries = {});

/// The first executable of that name on the PATH.
std::optional<Path> findProgram(std::string_view name);

/// The folder that holds the running program's `bin`.
Path installPrefix();

} // namespace modelc
