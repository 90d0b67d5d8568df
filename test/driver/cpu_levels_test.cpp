// --cpu with several levels, and --cpu-level, as a user meets them.
#include "driver/workplace.h"

#include <nlohmann/json.hpp>

using namespace modelc;
using namespace modelc::test;
using Json = nlohmann::json;

namespace {

class Levels : public Workplace {
public:
  Words levelsOf(const Words &options) const {
    Words command{"compile", digits, "--dry-run", "--dump-graph=json"};
    command.insert(command.end(), options.begin(), options.end());
    return Json::parse(succeed(command))["provenance"]["cpu_levels"];
  }

  Json bench(const Words &options = {}) const {
    Words command{"bench", "digits.so", "--seconds=0", "--json"};
    command.insert(command.end(), options.begin(), options.end());
    return Json::parse(succeed(command));
  }
};

const std::string x86 = "--triple=x86_64-linux-gnu", arm = "--triple=aarch64-linux-gnu";

} // namespace

TEST_CASE_METHOD(Levels, "levels are ranked whatever their order, and count once") {
  const Words ranked{"nehalem", "x86-64-v3", "x86-64-v3+avxvnni", "x86-64-v4"};
  CHECK(levelsOf({x86, "--cpu=x86-64-v4,nehalem,x86-64-v3+avxvnni,x86-64-v3"}) == ranked);
  CHECK(levelsOf({x86, "--cpu=x86-64-v3,x86-64-v4,x86-64-v3+avxvnni,nehalem,x86-64-v4"}) == ranked);
  CHECK(levelsOf({arm, "--cpu=neoverse-v1,generic+bf16+dotprod,cortex-a53"}) ==
        Words{"cortex-a53", "generic+dotprod+bf16", "neoverse-v1"});
  CHECK(levelsOf({arm, "--cpu=portable,generic"}) ==
        Words{"generic", "generic+dotprod", "generic+dotprod+i8mm+bf16"});
}

TEST_CASE_METHOD(Levels, "the CPU parts of a CUDA build are portable") {
  const std::string cuda = "--target=cuda", sm80 = "--cuda-arch=sm_80";
  CHECK(levelsOf({x86, cuda, sm80, "--place=op:Softmax=cpu"}) == levelsOf({x86, "--cpu=portable"}));
  CHECK(levelsOf({x86, cuda, sm80}) == Words{"x86-64-v2"});
  CHECK(levelsOf({x86, cuda, sm80, "--cpu=znver3,skylake-avx512"}) == Words{"x86-64"});
}

TEST_CASE_METHOD(Levels, "a bad list of levels is refused") {
  const auto check = [&](const std::string &list, const std::string &message) {
    checkFailure({"compile", digits, x86, "--cpu=" + list}, 2, message);
  };
  check("x86-64-v3,neoverse-n1", "'neoverse-n1' is not a CPU of x86_64");
  check("x86-64-v3,", "has an empty name");
  check(",x86-64-v3", "has an empty name");
  check("x86-64-v3+dotprod", "unknown extension 'dotprod'");
  check("x86-64-v3+", "unknown extension ''");
  check("+avxvnni", "'' is not a CPU");
  std::string many = "portable";
  for (const char *name : {"haswell", "broadwell", "skylake", "znver1", "znver2", "znver3", "knl"})
    for (const char *extension : {"", "+avxvnni", "+zen4", "+avxvnni+zen4"})
      many += fmt::format(",{}{}", name, extension);
  check(many, "names 35 levels, but a library holds at most 32");
}

#ifdef __x86_64__
TEST_CASE_METHOD(Levels, "a library takes the best level that runs, or the one it is told to") {
  // No CPU has both XOP and AVX-512.
  const std::string impossible = "bdver4+avx512vnni";
  succeed({"compile", digits, "--cpu=x86-64-v2," + impossible + ",x86-64"});
  CHECK_THAT(succeed({"inspect", "digits.so"}),
             ContainsSubstring("CPU levels: x86-64, x86-64-v2, " + impossible + "\n") &&
                 ContainsSubstring(" at x86-64-v2\n") &&
                 ContainsSubstring("this machine takes the CPU level x86-64-v2\n"));
  CHECK_THAT(succeed({"bench", "digits.so", "--seconds=0"}),
             ContainsSubstring("CPU level x86-64-v2\n"));
  const Json best = bench({"--profile"}), forced = bench({"--profile", "--cpu-level=x86-64"});
  CHECK(best["cpu_level"] == "x86-64-v2");
  CHECK(forced["cpu_level"] == "x86-64");
  CHECK(best["kernels"][0]["name"] != forced["kernels"][0]["name"]);
  succeed({"verify", "digits.so", "--data", digitsData, "--cpu-level=x86-64"});

  checkFailure({"run", "digits.so", "--data", digitsData, "--cpu-level=" + impossible}, 4,
               "this CPU cannot run the level '" + impossible + "': it lacks ");
  checkFailure({"bench", "digits.so", "--cpu-level=x86-64-v3"}, 2,
               "no CPU level 'x86-64-v3'; it has x86-64, x86-64-v2, " + impossible);
}

TEST_CASE_METHOD(Levels, "a CPU that has none of the levels is refused") {
  succeed({"compile", digits, "--cpu=bdver4+avx512vnni,bdver4+avx512vnni+avx512bf16"});
  CHECK_THAT(succeed({"inspect", "digits.so"}), ContainsSubstring("this machine cannot run it"));
  checkFailure({"bench", "digits.so"}, 4,
               "for the CPU 'bdver4+avx512vnni' and better ones, but this one lacks ");
}
#endif
