// Splits the lists that Linux and LLVM write as text.
#pragma once

#include "runtime/core/text.h"
#include "runtime/linux/libc.h"

namespace modelc::runtime {

/// Returns the text before the first of `separators`, and moves `rest` past that separator.
inline Word takeWord(const char *&rest, const char *separators) {
  const Word word{rest, libc::strcspn(rest, separators)};
  rest += word.length;
  if (*rest != '\0')
    ++rest;
  return word;
}

} // namespace modelc::runtime
