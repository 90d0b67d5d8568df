// Parts of the graph JSON as short text, for the dumps. None holds a control character.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace modelc {

/// A name or a quantity.
std::string plainText(const nlohmann::json &json);
/// Cuts a longer line to about this many bytes, between two characters, and adds "...".
std::string shortened(std::string line, size_t longest);
std::string listText(const nlohmann::json &list, std::string_view separator);
std::string bytesText(const nlohmann::json &quantity);
std::string flopsText(const nlohmann::json &quantity);
/// How often a kernel runs; empty if once.
std::string repeatsText(const nlohmann::json &kernel);
/// "float32[batch,3]".
std::string typeText(const nlohmann::json &tensor);

} // namespace modelc
