// Renders a compiled model's graph JSON in the format that --dump-graph asks for.
#pragma once

#include <string>
#include <vector>

namespace modelc {

/// What --dump-graph takes.
inline const std::vector<std::string> dumpFormats{"text", "json", "dot", "svg"};

/// Fails now if the format needs a program that is missing.
void checkDumpFormat(std::string_view format);

std::string dumpGraph(std::string_view graphJson, std::string_view format);

} // namespace modelc
