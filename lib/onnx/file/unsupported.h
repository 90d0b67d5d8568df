// Collects the features that a model uses and modelc lacks, so that one error lists them all.
#pragma once

#include <map>
#include <string>

namespace modelc {

class Unsupported {
public:
  /// As in add("operator TopK", "node 'best'", "sorting is not implemented").
  void add(const std::string &feature, const std::string &place, const std::string &reason);
  /// Throws a model error, unless nothing was added.
  void report() const;

private:
  struct Uses {
    std::string firstPlace;
    std::string reason;
    int count = 0;
  };
  std::map<std::string, Uses> features;
};

} // namespace modelc
