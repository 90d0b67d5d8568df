// The subcommands of the modelc program. Each function registers one, whose callback does the work
// and throws Error on failure.
#pragma once

namespace CLI { // NOLINT(readability-identifier-naming)
class App;
} // namespace CLI

namespace modelc {

void addCompileCommand(CLI::App &app, int &exitCode);
void addTuneCommand(CLI::App &app, int &exitCode);
void addInspectCommand(CLI::App &app, int &exitCode);
void addListCommand(CLI::App &app, int &exitCode);
void addOptCommand(CLI::App &app, int &exitCode);
void addRunCommand(CLI::App &app, int &exitCode);
void addVerifyCommand(CLI::App &app, int &exitCode);
void addBenchCommand(CLI::App &app, int &exitCode);

} // namespace modelc
