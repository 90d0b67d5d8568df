// Hash tables for walks over a whole graph. The standard ones allocate each entry apart, and so
// miss the cache at every lookup once a graph is large. Inserting into these moves their entries.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

namespace modelc {

template <class Key, class Hash = std::hash<Key>>
using FlatSet = boost::unordered_flat_set<Key, Hash>;

template <class Key, class Mapped, class Hash = std::hash<Key>>
using FlatMap = boost::unordered_flat_map<Key, Mapped, Hash>;

} // namespace modelc
