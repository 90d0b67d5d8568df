#include "llvm/link/link.h"

#include "ir/expr/shape.h"
#include "llvm/link/piped_file.h"
#include "llvm/link/system_libraries.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>
#include <sys/stat.h>

LLD_HAS_DRIVER(elf)

namespace modelc::llvmgen {
namespace {

/// A shared library is looked for beside the model's, and then where it is now.
std::vector<std::string> argumentsFor(const std::vector<Path> &foreign) {
  std::vector<std::string> arguments(foreign.begin(), foreign.end());
  for (const Path &file : foreign)
    if (file.extension() == ".so" || file.filename().string().contains(".so."))
      arguments.insert(arguments.end(),
                       {"-rpath=$ORIGIN", "-rpath=" + file.parent_path().string()});
  return arguments;
}

void runLinker(const std::vector<std::string> &arguments, bool hasForeignCode) {
  std::vector<const char *> argv(arguments.size());
  std::ranges::transform(arguments, argv.begin(), &std::string::c_str);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  if (lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode == 0)
    return;
  if (messages.contains("failed to write") || messages.contains("failed to open"))
    throw environmentError("cannot write the library: {}", messages);
  if (hasForeignCode || messages.contains("referenced by plan"))
    throw environmentError("cannot link the code of a plug-in: {}", messages);
  throw internalError("linking failed: " + messages);
}

/// Lets whoever can read the file execute it, as linkers do. Packaging tools expect that of a
/// library.
void makeExecutable(const Path &file) {
  if (struct stat status{}; ::stat(file.c_str(), &status) == 0)
    ::chmod(file.c_str(), status.st_mode | ((status.st_mode & 0444) >> 2));
}

} // namespace

void linkLibrary(const std::vector<Path> &objects, const std::vector<Path> &foreign,
                 const std::vector<DataSymbol> &weights, const TargetCpu &cpu,
                 const std::string &alias, const Path &workFolder, const Path &library) {
  const Path runtime = workFolder / "runtime.o";
  writeFile(runtime, runtimeObject(cpu.architecture));
  const Path exports = workFolder / "exports.map";
  writeFile(exports, fmt::format("{{ global: modelc_get_api; {}; local: *; }};\n", alias));
  const Path script = workFolder / "weights.ld", linked = workFolder / "linked.so";
  writeFile(script, weightsScript);

  std::vector<std::string> arguments{"ld.lld",
                                     "-shared",
                                     "-zdefs",
                                     "-znow",
                                     "-znoexecstack",
                                     "--eh-frame-hdr",
                                     "--gc-sections",
                                     "--version-script=" + exports.string(),
                                     "--script=" + script.string(),
                                     runtime.string()};
  if (alias != "modelc_get_api")
    arguments.push_back(fmt::format("--defsym={}=modelc_get_api", alias));
  arguments.insert(arguments.end(), objects.begin(), objects.end());
  arguments = concat(std::move(arguments), argumentsFor(foreign),
                     systemLibraries(!foreign.empty(), cpu.architecture, workFolder));
  writeThroughPipe(linked, [&](const std::string &pipe) {
    runLinker(concat(arguments, {"--output=" + pipe}), !foreign.empty());
  });
  addWeights(linked, weights, library);
  makeExecutable(library);
}

} // namespace modelc::llvmgen
