// Records how `modelc compile` was called, in a form that is the same on every machine.
#pragma once

#include "commands.h"
#include "plan/plan.h"
#include "support/files.h"

#include <future>
#include <thread>

namespace modelc {

class ProvenanceRecorder {
public:
  /// Starts to hash the model on another thread, since a large one takes a second or so.
  ProvenanceRecorder(const CLI::App &command, const Path &model);

  /// Waits for the hash.
  Provenance finish();

private:
  const CLI::App &command;
  std::future<std::string> modelHash;
  std::jthread hasher;
};

} // namespace modelc
