#include "commands.h"
#include "support/error.h"
#include "support/interrupt.h"

#include <CLI/CLI.hpp>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>

using namespace modelc;

namespace {

/// Logs go to stderr as "level: message". spdlog colours the level only on a terminal.
void setUpLogging() {
  const auto colour =
      std::getenv("NO_COLOR") ? spdlog::color_mode::never : spdlog::color_mode::automatic;
  spdlog::set_default_logger(spdlog::stderr_color_mt("modelc", colour));
  spdlog::set_pattern("%^%l:%$ %v");
}

int report(const Error &error) {
  std::string text = error.what();
  for (const std::string &note : error.notes())
    text += "\n  note: " + note;
  spdlog::error("{}", text);
  return static_cast<int>(error.kind());
}

Error explain(const CLI::App &app, const CLI::ParseError &error) {
  const std::vector<CLI::App *> commands = app.get_subcommands();
  if (!commands.empty())
    return usageError("{}", error.what())
        .withNote(fmt::format("see 'modelc {} --help'", commands.front()->get_name()));
  const std::vector<std::string> rest = app.remaining();
  return (rest.empty() ? usageError("no command is given")
                       : usageError("'{}' is not a command", rest.front()))
      .withNote("see 'modelc --help'");
}

int runCommandLine(int argc, char **argv) {
  CLI::App app("Compiles ONNX models ahead of time into shared libraries.", "modelc");
  app.set_version_flag("--version", "modelc " MODELC_VERSION);
  app.require_subcommand(1);
  // Subcommands inherit this, which lets the flags below come after them too.
  app.fallthrough();
  app.add_flag_callback(
      "-v,--verbose", [] { spdlog::set_level(spdlog::level::debug); }, "Log more");
  app.add_flag_callback(
      "-q,--quiet", [] { spdlog::set_level(spdlog::level::err); }, "Log only errors");

  int exitCode = 0;
  addCompileCommand(app, exitCode);
  addRunCommand(app, exitCode);
  addVerifyCommand(app, exitCode);
  addBenchCommand(app, exitCode);
  addTuneCommand(app, exitCode);
  addInspectCommand(app, exitCode);
  addOptCommand(app, exitCode);
  addListCommand(app, exitCode);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &helpOrVersion) {
    app.exit(helpOrVersion);
  } catch (const CLI::ParseError &error) {
    throw explain(app, error);
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout))
    throw environmentError("cannot write to stdout: {}", std::strerror(errno));
  return exitCode;
}

} // namespace

int main(int argc, char **argv) {
  setUpLogging();
  // A file that outgrows its limit is then an error like a full disk, and is cleaned up.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  try {
    cleanUpOnInterrupt();
    return runCommandLine(argc, argv);
  } catch (const Error &error) {
    return report(error);
  } catch (const std::bad_alloc &) {
    return report(environmentError("out of memory"));
  } catch (const std::system_error &error) {
    if (error.code() == std::errc::resource_unavailable_try_again)
      return report(
          environmentError("cannot start a thread: out of memory, or at the limit of processes"));
    return report(environmentError("{}", error.what()));
  } catch (const std::exception &error) {
    return report(internalError(error.what()));
  }
}
