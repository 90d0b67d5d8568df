// String helpers for parsing options, making identifiers and wording messages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace modelc {

/// Splits at every separator. Empty text has no pieces.
std::vector<std::string> split(std::string_view text, char separator);

/// The whole of `text` as a decimal integer.
std::optional<int64_t> parseInteger(std::string_view text);

/// A C identifier that resembles `name`. Different names may give the same one.
std::string toIdentifier(std::string_view name);

/// `name` on one line: control characters are written as escapes.
std::string printable(std::string_view name);

/// "1 copy", "2 copies".
std::string counted(size_t count, std::string_view one, std::string_view many);

/// "512 B", "1.5 kB", "12.0 MB".
std::string formatBytes(int64_t bytes);

} // namespace modelc
