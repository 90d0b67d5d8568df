// Writes the dependency file that tells a build system which files a library was compiled from, so
// that it compiles again when one changes.
#pragma once

#include "support/files.h"

#include <vector>

namespace modelc {

/// A Make rule, which Ninja and CMake read too. That syntax cannot express a path with a line
/// break, so such a path is a usage error.
std::string dependencyRule(const Path &target, const std::vector<Path> &sources);

/// A usage error if `file` is one that the build reads or writes.
void checkDepfile(const Path &file, const Path &library, std::vector<Path> sources);

/// Creates its folder if need be.
void writeDepfile(const Path &file, std::string_view rule);

} // namespace modelc
