// Carries out --print-after and --time-passes.
#pragma once

#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace modelc {

class PassLog {
public:
  /// Names of passes, or "all".
  std::set<std::string> printAfter;
  std::function<void(std::string_view)> print = [](std::string_view) {};

  /// Adds the time that `action` takes to that of `stage`, less that of any stages within it.
  void timed(std::string_view stage, const std::function<void()> &action);
  void after(const std::string &pass, const std::function<std::string()> &describe) const;

  /// A table of the stages so far.
  std::string times() const;

private:
  using Seconds = std::chrono::duration<double>;

  std::vector<std::pair<std::string, Seconds>> stages;
  Seconds total{};
};

} // namespace modelc
