// Runs each conformance case in a forked process, so that a crash or a hang fails only that case.
#pragma once

#include "stored_case.h"

#include <span>

namespace modelc::test {

/// Runs `jobs` cases at a time. The caller must have no other threads.
std::vector<Outcome> runIsolated(std::span<const StoredCase> cases, Engine engine, size_t jobs);

} // namespace modelc::test
