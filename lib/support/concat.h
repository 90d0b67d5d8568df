// Joins lists. The overloads are spelled out so that a list may be written in braces.
#pragma once

#include <utility>
#include <vector>

namespace modelc {

template <class T> std::vector<T> concat(std::vector<T> a, const std::vector<T> &b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

template <class T>
std::vector<T> concat(std::vector<T> a, const std::vector<T> &b, const std::vector<T> &c) {
  return concat(concat(std::move(a), b), c);
}

template <class T>
std::vector<T> concat(std::vector<T> a, const std::vector<T> &b, const std::vector<T> &c,
                      const std::vector<T> &d) {
  return concat(concat(std::move(a), b, c), d);
}

} // namespace modelc
