// Builds strings without allocating memory. It has a formatter of its own, since a WebAssembly
// module has no printf, and that of a microcontroller's libc may lack 64-bit integers.
#pragma once

#include "runtime/core/system.h"

#include <stddef.h>

namespace modelc::runtime {

/// A piece of a longer string.
struct Word {
  const char *start;
  size_t length;

  bool operator==(const char *text) const;
};

/// All of a string.
Word wordOf(const char *text);

class Text;

/// What takes the place of a "{}" in a format.
struct Argument {
  Argument(const char *text) : text(text), number(INT64_MAX) {}
  Argument(Word word) : text(word.start), number(static_cast<int64_t>(word.length)) {}
  Argument(const Text &text);
  template <class Integer>
    requires(__is_integral(Integer) || __is_enum(Integer))
  Argument(Integer integer) : number(static_cast<int64_t>(integer)) {}

  /// Null for an integer.
  const char *text = nullptr;
  /// The integer, or the most characters to take of the text.
  int64_t number = 0;
};

/// A format that is checked, when compiling, to have this many fields.
template <size_t Fields> struct Format {
  consteval Format(const char *text) : text(text) {
    size_t found = 0;
    for (; *text != '\0'; ++text)
      found += text[0] == '{' && text[1] == '}' ? 1 : 0;
    if (found != Fields)
      __builtin_trap();
  }

  const char *text;
};

/// Drops what does not fit before the terminator, and returns the length.
[[gnu::cold, gnu::noinline]] size_t formatInto(char *to, size_t capacity, const char *format,
                                               const Argument *arguments);

/// A string on the stack.
class Text {
public:
  Text() { characters[0] = '\0'; }

  template <class... Values>
  Text &append(Format<sizeof...(Values)> format, const Values &...values) {
    const Argument arguments[] = {values...};
    return appendAll(format.text, arguments);
  }
  Text &append(const char *text) { return appendAll(text, nullptr); }
  const char *get() const { return characters; }

private:
  [[gnu::cold, gnu::noinline]] Text &appendAll(const char *format, const Argument *arguments);

  char characters[isMicrocontroller ? 96 : 512];
  size_t length = 0;
};

inline Argument::Argument(const Text &text) : Argument(text.get()) {}

} // namespace modelc::runtime
