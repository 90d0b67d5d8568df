// --dump-graph=text.
#pragma once

#include <string>
#include <string_view>

namespace modelc {

/// A graph JSON as text for people: ports, partitions with their kernels, copies and statistics.
std::string describeGraphJson(std::string_view graphJson);

} // namespace modelc
