// A minimal tokenizer, for the headers of .npy files and for size formulas.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace modelc {

/// Reads tokens from the front of a text, skipping the white space before each.
class Scanner {
public:
  explicit Scanner(std::string_view text) : text(text) {}

  std::string_view rest() {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    return text;
  }

  bool accept(std::string_view token) {
    if (!rest().starts_with(token))
      return false;
    text.remove_prefix(token.size());
    return true;
  }

  std::optional<int64_t> integer() { return number<int64_t>(); }
  std::optional<double> real() { return number<double>(); }

  /// What lies between a pair of single or double quotes. There are no escapes.
  std::optional<std::string_view> quoted() {
    if (!rest().starts_with('\'') && !text.starts_with('"'))
      return std::nullopt;
    const size_t end = text.find(text.front(), 1);
    if (end == std::string_view::npos)
      return std::nullopt;
    const std::string_view contents = text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    return contents;
  }

private:
  template <class T> std::optional<T> number() {
    rest();
    T value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc())
      return std::nullopt;
    text.remove_prefix(end - text.data());
    return value;
  }

  std::string_view text;
};

} // namespace modelc
