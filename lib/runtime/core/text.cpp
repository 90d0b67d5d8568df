#include "runtime/core/text.h"

namespace modelc::runtime {
namespace {

struct Writer {
  void put(char character) {
    if (next != last)
      *next++ = character;
  }

  void putDigits(uint64_t number) {
    if (number >= 10)
      putDigits(number / 10);
    put(static_cast<char>('0' + (number % 10)));
  }

  void put(const Argument &argument) {
    const auto &[text, number] = argument;
    for (int64_t i = 0; text && i < number && text[i] != '\0'; ++i)
      put(text[i]);
    if (text)
      return;
    if (number < 0)
      put('-');
    putDigits(number < 0 ? -static_cast<uint64_t>(number) : number);
  }

  char *next;
  char *last;
};

} // namespace

size_t formatInto(char *to, size_t capacity, const char *format, const Argument *arguments) {
  Writer writer{to, to + capacity - 1};
  while (*format != '\0') {
    const bool isField = arguments && format[0] == '{' && format[1] == '}';
    if (isField)
      writer.put(*arguments++);
    else
      writer.put(*format);
    format += isField ? 2 : 1;
  }
  *writer.next = '\0';
  return writer.next - to;
}

Text &Text::appendAll(const char *format, const Argument *arguments) {
  length += formatInto(characters + length, sizeof characters - length, format, arguments);
  return *this;
}

bool Word::operator==(const char *text) const {
  for (size_t i = 0; i < length; ++i)
    if (start[i] != text[i])
      return false;
  return text[length] == '\0';
}

Word wordOf(const char *text) {
  Word word{text, 0};
  while (text[word.length] != '\0')
    ++word.length;
  return word;
}

} // namespace modelc::runtime
