// The table at the top of a large drawing: which partitions, operators and kernels have the work.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <span>
#include <string>

namespace modelc {

/// A label in Graphviz's HTML-like form. `fills` has the colour of each partition.
std::string overviewLabel(const nlohmann::json &graph, std::span<const std::string> fills);

} // namespace modelc
