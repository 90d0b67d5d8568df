#include "support/process.h"

#include "support/interrupt.h"
#include "support/text.h"

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace modelc {
namespace {

std::vector<char *> pointersTo(const std::vector<std::string> &words) {
  std::vector<char *> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string &word : words)
    pointers.push_back(const_cast<char *>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

} // namespace

ProcessResult runProcess(const std::vector<std::string> &arguments, const Path &workingDirectory,
                         const Path &temporaries) {
  // Files, unlike pipes, cannot fill up and stall the child.
  const TemporaryDirectory capture;
  const Path output = capture / "stdout";
  const Path errors = capture / "stderr";

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.c_str(), O_WRONLY | O_CREAT,
                                   0600);
  if (!workingDirectory.empty())
    posix_spawn_file_actions_addchdir_np(&actions, workingDirectory.c_str());

  std::vector<std::string> variables{"TMPDIR=" +
                                     (temporaries.empty() ? capture.path() : temporaries).string()};
  for (char **variable = environ; *variable; ++variable)
    if (!std::string_view(*variable).starts_with("TMPDIR="))
      variables.emplace_back(*variable);
  // It must not inherit the signals that cleanUpOnInterrupt() blocks.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  pid_t child = 0;
  auto deferred = deferInterrupts();
  const int failure = posix_spawnp(&child, arguments[0].c_str(), &actions, &attributes,
                                   pointersTo(arguments).data(), pointersTo(variables).data());
  deferred.unlock();
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure)
    throw environmentError("cannot start '{}': {}", arguments[0],
                           std::generic_category().message(failure));

  int status = 0;
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR)
      throw environmentError("lost track of '{}'", arguments[0]);
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .output = readFile(output),
          .errors = readFile(errors)};
}

std::optional<Path> findProgram(std::string_view name) {
  const char *searchPath = std::getenv("PATH");
  for (const std::string &folder : split(searchPath ? searchPath : "", ':')) {
    const Path candidate = Path(folder) / name;
    std::error_code ignored;
    if (std::filesystem::is_regular_file(candidate, ignored) &&
        ::access(candidate.c_str(), X_OK) == 0)
      return std::filesystem::absolute(candidate);
  }
  return std::nullopt;
}

Path installPrefix() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

} // namespace modelc
