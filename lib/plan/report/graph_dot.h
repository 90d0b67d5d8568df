// --dump-graph=dot, and so also svg.
#pragma once

#include <string>

namespace modelc {

/// Draws a graph JSON in Graphviz's language: partitions are coloured clusters, kernels are boxes,
/// and copies between devices are red. Weights are left out. A large drawing starts with an
/// overview.
std::string graphJsonToDot(std::string_view graphJson);

} // namespace modelc
