// Builds and splits strings without allocating memory.
#pragma once

#include <stddef.h>

namespace modelc::runtime {

/// A string on the stack. What does not fit is dropped.
class Text {
public:
  Text() { characters[0] = '\0'; }

  [[gnu::format(printf, 2, 3)]] Text &append(const char *format, ...);
  const char *get() const { return characters; }

private:
  char characters[512];
  size_t length = 0;
};

/// A piece of a longer string.
struct Word {
  const char *start;
  size_t length;

  bool operator==(const char *text) const;
};

/// Returns the text before the first of `separators`, and moves `rest` past that separator.
Word takeWord(const char *&rest, const char *separators);

} // namespace modelc::runtime
