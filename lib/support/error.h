// The exception that modelc throws. Its kind says whether the user, the model, the machine or
// modelc is at fault.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace modelc {

/// The values are the exit codes.
enum class ErrorKind : uint8_t { Usage = 2, Model = 3, Environment = 4, Internal = 70 };

class Error : public std::exception {
public:
  Error(ErrorKind kind, std::string message) : errorKind(kind), message(std::move(message)) {}

  ErrorKind kind() const { return errorKind; }
  const char *what() const noexcept override { return message.c_str(); }
  const std::vector<std::string> &notes() const { return extraLines; }

  /// A copy whose message starts with "`place`: ".
  Error within(std::string_view place) const;
  /// A copy with one more line of background or advice.
  Error withNote(std::string note) const;

private:
  ErrorKind errorKind;
  std::string message;
  std::vector<std::string> extraLines;
};

/// The command line or the input tensors are wrong.
template <class... Args> Error usageError(fmt::format_string<Args...> format, Args &&...args) {
  return {ErrorKind::Usage, fmt::format(format, std::forward<Args>(args)...)};
}

/// The model is invalid or unsupported.
template <class... Args> Error modelError(fmt::format_string<Args...> format, Args &&...args) {
  return {ErrorKind::Model, fmt::format(format, std::forward<Args>(args)...)};
}

/// The machine lacks something: a tool, a device, disk space.
template <class... Args>
Error environmentError(fmt::format_string<Args...> format, Args &&...args) {
  return {ErrorKind::Environment, fmt::format(format, std::forward<Args>(args)...)};
}

/// A bug in modelc.
Error internalError(std::string_view message,
                    std::source_location where = std::source_location::current());

/// An assertion that stays on in release builds.
inline void invariant(bool holds, std::string_view message,
                      std::source_location where = std::source_location::current()) {
  if (!holds)
    throw internalError(message, where);
}

} // namespace modelc
