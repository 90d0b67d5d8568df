// Runs part of a test in the child of a fork.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

namespace modelc::test {

/// Whether `check` returns true there, without crashing or hanging.
template <class Check> bool holdsInChild(Check check) {
  const pid_t child = fork();
  if (child == 0) {
    constexpr unsigned patienceSeconds = 60;
    alarm(patienceSeconds);
    _exit(check() ? 0 : 1);
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

} // namespace modelc::test
