#include "llvm/link/shared_library.h"

#include "ir/expr/shape.h"
#include "llvm/link/linker.h"
#include "llvm/link/system_libraries.h"

#include <sys/stat.h>

namespace modelc::llvmgen {
namespace {

/// A shared library is looked for beside the model's, and then where it is now.
std::vector<std::string> argumentsFor(const std::vector<Path> &foreign) {
  std::vector<std::string> arguments(foreign.begin(), foreign.end());
  for (const Path &file : foreign)
    if (isSharedLibrary(file))
      arguments.insert(arguments.end(),
                       {"-rpath=$ORIGIN", "-rpath=" + file.parent_path().string()});
  return arguments;
}

/// Lets whoever can read the file execute it, as linkers do. Packaging tools expect that of a
/// library.
void makeExecutable(const Path &file) {
  if (struct stat status{}; ::stat(file.c_str(), &status) == 0)
    ::chmod(file.c_str(), status.st_mode | ((status.st_mode & 0444) >> 2));
}

} // namespace

void linkSharedLibrary(const LinkInputs &inputs, const Path &library) {
  const auto &[architecture, objects, foreign, data, weights, alias, workFolder] = inputs;
  const Path dataObject = workFolder / "data.o", exports = workFolder / "exports.map";
  writeDataObject(dataObject, architecture, data, weights);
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
                                     "--script=" + script.string()};
  if (alias != "modelc_get_api")
    arguments.push_back(fmt::format("--defsym={}=modelc_get_api", alias));
  arguments.insert(arguments.end(), objects.begin(), objects.end());
  runLinker(concat(std::move(arguments), {dataObject.string()}, argumentsFor(foreign),
                   systemLibraries(!foreign.empty(), architecture, workFolder)),
            linked, !foreign.empty());
  addWeights(linked, weights, library);
  makeExecutable(library);
}

} // namespace modelc::llvmgen
