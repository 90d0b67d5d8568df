#include "runtime/core/text.h"

#include "runtime/core/basics.h"
#include "runtime/core/libc.h"

namespace modelc::runtime {

Text &Text::append(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int wanted =
      libc::vsnprintf(characters + length, sizeof characters - length, format, arguments);
  va_end(arguments);
  length = min(length + max(wanted, 0), sizeof characters - 1);
  return *this;
}

bool Word::operator==(const char *text) const {
  return libc::strncmp(start, text, length) == 0 && text[length] == '\0';
}

Word takeWord(const char *&rest, const char *separators) {
  const Word word{rest, libc::strcspn(rest, separators)};
  rest += word.length;
  if (*rest != '\0')
    ++rest;
  return word;
}

} // namespace modelc::runtime
