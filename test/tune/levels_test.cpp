#include "tune/levels.h"

#include <catch2/catch_test_macros.hpp>

using namespace modelc;
using Matches = std::map<std::string, std::string>;

namespace {

/// The file's CPU for each level that has one.
Matches matchesFor(const std::string &cpus, const TuningFile &file) {
  const llvmgen::CpuLevels levels = llvmgen::describeLevels("x86_64-linux-gnu", cpus);
  const auto names = matchLevels(file, levels);
  Matches matches;
  for (size_t i = 0; i < levels.size(); ++i)
    if (const std::optional<std::string> &name = names[i])
      matches[levels[i].levelName()] = *name;
  return matches;
}

} // namespace

TEST_CASE("each CPU of a file serves the level that its machine takes") {
  const TuningFile file{{"znver4", {"znver4"}},
                        {"icelake-server", {"icelake-server"}},
                        {"haswell", {"haswell"}},
                        {"neoverse-n1", {"neoverse-n1"}}};
  CHECK(matchesFor("portable", file) == Matches{{"x86-64-v3", "haswell"},
                                                {"x86-64-v4+avx512vnni+avx512bf16+zen4", "znver4"},
                                                {"x86-64-v4+avx512vnni", "icelake-server"}});
}

TEST_CASE("a level's own name comes first") {
  const TuningFile file{{"haswell", {"haswell"}}, {"x86-64-v3", {"znver3"}}};
  CHECK(matchesFor("x86-64-v3", file) == Matches{{"x86-64-v3", "x86-64-v3"}});
  CHECK(matchesFor("znver3", file) == Matches{{"znver3", "x86-64-v3"}});
}

TEST_CASE("schedules for other vectors, or for another model of CPU, serve no level") {
  CHECK(matchesFor("x86-64-v2", {{"znver3", {"znver3"}}}).empty());
  CHECK(matchesFor("znver3", {{"x86-64-v2", {"znver3"}}}).empty());
  CHECK(matchesFor("znver2", {{"znver3", {"znver3"}}}).empty());
  CHECK(matchesFor("portable", {{"znver99", {"znver99"}}}).empty());
}
