// The names of the passes, and running some of them by name, as `modelc opt` does.
#pragma once

#include "driver/compile.h"

namespace modelc {

struct PassName {
  std::string name;
  std::string summary;
  bool isKernelPass = false;
};

/// In the order they run.
std::vector<PassName> allPasses(const Plugins &plugins);

/// A name that is no pass is a usage error that blames `option`.
void checkPassName(const Plugins &plugins, const std::string &name, std::string_view option);
/// For --disable-pass and --print-after.
void checkPassNames(const CompileOptions &options);

/// Runs the named graph passes in that order, and returns the graph's text. Named kernel passes
/// follow in their own order, with those that form the kernels, and the text then has kernels in
/// place of nodes. What --print-after names beyond all these is printed as compiling would.
std::string optimize(const Graph &graph, const std::vector<std::string> &names,
                     const CompileOptions &options, bool showsBodies);

} // namespace modelc
