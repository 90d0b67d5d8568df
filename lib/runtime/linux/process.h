// Detects that the process has forked, since a child cannot use its parent's threads or CUDA state.
#pragma once

namespace modelc::runtime {

/// The process that this was made in.
class Process {
public:
  Process();

  /// Costs a system call.
  bool isCurrent() const { return id == Process().id; }

private:
  int id;
};

} // namespace modelc::runtime
