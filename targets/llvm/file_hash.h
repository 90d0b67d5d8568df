// The SHA-256 of a file, by which a library names the files that it was built from.
#pragma once

#include "support/files.h"

#include <stop_token>

namespace modelc::llvmgen {

/// As sha256sum prints it; empty if it was stopped. It keeps little of the file in memory.
std::string sha256Of(const Path &file, const std::stop_token &stop = {});

} // namespace modelc::llvmgen
