// Parses the --dim and --shape options, which fix or bound a model's dynamic dimensions.
#pragma once

#include "onnx/import/import.h"

namespace modelc {

/// Parses each --dim NAME=N or NAME=MIN..MAX, and each --shape INPUT=1x?x2..8.
ImportOptions parseShapeOptions(const std::vector<std::string> &dimensions,
                                const std::vector<std::string> &shapes);

/// Parses each --typical NAME=N.
std::map<std::string, int64_t> parseTypicalValues(const std::vector<std::string> &assignments);

/// Splits the NAME=VALUE of an option at its last '='. `form` shows how it should look.
std::pair<std::string, std::string> splitAssignment(std::string_view option,
                                                    const std::string &text, std::string_view form);

} // namespace modelc
