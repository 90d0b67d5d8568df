// Rough measures of work. A loop's body counts once.
#pragma once

#include "fusion/fused_program.h"

namespace modelc {

/// The arithmetic operations of a node.
Expr flopsOf(const Node &node);

/// The bytes that would be read and written if each primitive were a kernel.
Expr trafficOf(const std::vector<Node> &nodes);
/// The bytes that these kernels read and write.
Expr trafficOf(const FusedNodes &nodes);

} // namespace modelc
