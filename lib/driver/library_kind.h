// Which kind of library a build makes, and whether the options and the model suit that kind.
#pragma once

#include "driver/compile.h"
#include "llvm/link/library.h"

namespace modelc {

/// That of a library for this triple, unless -o names another kind.
std::string_view usualExtension(Architecture architecture);

/// By the output's name. A kind that the triple or another option rules out is a usage error.
llvmgen::LibraryKind libraryKindOf(const CompileOptions &options);

/// Comes before the values of --backend are loaded, so that a plug-in gives no reason of its own.
void checkPlugins(const std::vector<std::string> &backends, Architecture architecture);

/// Refuses what can be seen not to fit the target before any work is done.
void checkFit(const Graph &graph, Architecture architecture);

/// Refuses a plan whose memory or code the target cannot hold.
void checkFit(const Plan &plan, const CompileOptions &options);

bool hasExternalWeights(const Plan &plan, const CompileOptions &options);

} // namespace modelc
