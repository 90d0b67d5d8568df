// Where a library came from, as `modelc inspect` prints it.
#pragma once

#include <map>
#include <string>

namespace modelc {

/// A graph JSON's `provenance`, `model` and `metadata`, a line for each fact. Empty for a library
/// from before those fields.
std::string describeProvenance(std::string_view graphJson);

/// A line for each entry. Long values are cut.
std::string describeMetadata(const std::map<std::string, std::string> &metadata);

} // namespace modelc
