// A schedule is data. A target lists the configurations that suit a kernel, each with what its cost
// model predicts; one is chosen here; and only that one is built.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace modelc {

/// `Config` says all that building needs beside the kernel, and has a toString() that names it.
template <class Config> struct Candidate {
  Config config;
  /// Only comparable within one list.
  double cost = 0;
};

template <class Config> using Candidates = std::vector<Candidate<Config>>;

/// The candidates of a schedule that a rule picks, with no cost model: its pick, then the others.
template <class Config>
Candidates<Config> preferring(const Config &pick, const std::vector<Config> &others) {
  Candidates<Config> candidates{{pick, 0}};
  for (const Config &config : others)
    if (!std::ranges::contains(candidates, config, &Candidate<Config>::config))
      candidates.push_back({config, 1});
  return candidates;
}

/// The first of those that cost least.
template <class Config> const Candidate<Config> &cheapest(const Candidates<Config> &candidates) {
  return *std::ranges::min_element(candidates, {}, &Candidate<Config>::cost);
}

/// Overrules the cost model. Is given a kernel's key and its candidates by name, and returns the
/// position of the one to build, or nothing to leave it to the model.
using Tuning =
    std::function<std::optional<size_t>(const std::string &key, const Candidates<std::string> &)>;

/// The tuned candidate, or else the cheapest. `key` is the same for kernels of the
/// same structure, in every compilation.
template <class Config>
Config choose(const std::string &key, const Candidates<Config> &candidates, const Tuning &tuning) {
  if (tuning) {
    Candidates<std::string> named;
    for (const auto &[config, cost] : candidates)
      named.push_back({toString(config), cost});
    if (const std::optional<size_t> position = tuning(key, named))
      return candidates.at(*position).config;
  }
  return cheapest(candidates).config;
}

} // namespace modelc
