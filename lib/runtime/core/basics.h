// Small replacements for parts of the C++ standard library, which the runtime does not use.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace modelc::runtime {

template <class T> constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T> constexpr T max(T a, T b) { return a < b ? b : a; }

template <class T> void swap(T &a, T &b) noexcept {
  const T first = a;
  a = b;
  b = first;
}

template <class T> constexpr T roundUp(T value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

inline uintptr_t addressOf(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

inline char *alignUp(void *pointer, int64_t alignment) {
  return static_cast<char *>(pointer) +
         (roundUp(addressOf(pointer), alignment) - addressOf(pointer));
}

/// A base for classes that own a resource.
struct Immovable {
  Immovable() = default;
  Immovable(const Immovable &) = delete;
  Immovable &operator=(const Immovable &) = delete;
};

} // namespace modelc::runtime
