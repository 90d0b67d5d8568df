// Runs the modelc program, and uses what it writes, as a user would.
#include "driver/workplace.h"

#include <nlohmann/json.hpp>

#include <elf.h>

#include <cstring>
#include <regex>
#include <set>

using namespace modelc;
using namespace modelc::test;
using Json = nlohmann::json;

namespace {

const std::string negation = "g (float[n,3] x) => (float[n,3] y) { y = Neg(x) }";

} // namespace

TEST_CASE_METHOD(Workplace, "compile, run, verify, bench and inspect a model for the CPU") {
  CHECK(succeed({"compile", digits}).empty());
  CHECK(fileNames() == Words{"digits.graph.json", "digits.h", "digits.so"});

  CHECK_THAT(succeed({"run", "digits.so", "--data", digitsData}),
             StartsWith("probabilities: float32[1,10]\n"));
  CHECK_THAT(succeed({"verify", "digits.so", "--data", digitsData}),
             StartsWith("probabilities: ok"));
  CHECK_THAT(succeed({"verify", "digits.so", "--model", digits}), StartsWith("probabilities: ok"));
  CHECK(Json::parse(succeed({"bench", "digits.so", "--seconds=0", "--json"}))["median_ms"] > 0);

  CHECK(succeed({"inspect", "digits.so", "--json"}) == readFile(folder / "digits.graph.json"));
  CHECK_THAT(succeed({"inspect", "digits.so"}), StartsWith("digits for cpu\n"));
  CHECK_THAT(succeed({"inspect", digits}), StartsWith("input     image: float32[1,1,8,8]\n"));
  CHECK(Json::parse(succeed({"inspect", digits, "--json"}))["operators"]["Conv"] > 0);
}

TEST_CASE_METHOD(Workplace, "inspect describes a model that is refused") {
  writeModel("m.onnx",
             "g (float[n] x) => (float[n] y) { [a] t = acme.Twist(x)  [b] y = Swish(t) }");
  const ProcessResult result = modelc({"inspect", "m.onnx"});
  CHECK(result.status == 3);
  CHECK_THAT(result.output, StartsWith("input     x: float32[n]\ndimension n\n") &&
                                ContainsSubstring("node 'a' (acme.Twist, opset 1)") &&
                                ContainsSubstring("node 'b' (Swish, opset 20): it is newer"));
  const Json summary = Json::parse(modelc({"inspect", "m.onnx", "--json"}).output);
  CHECK(summary["unsupported"][1]["node"] == "b");
}

TEST_CASE_METHOD(Workplace, "compile a model for CUDA, and verify it in the simulator") {
  succeed({"compile", digits, "--target=cuda", "-o", "a/b.so"});
  CHECK(fileNames() == Words{"a", "a/b.cu", "a/b.graph.json", "a/b.h", "a/b.so"});
  succeed({"verify", "a/b.so", "--data", digitsData, "--simulate"});

  succeed({"compile", digits, "--target=cuda", "--place", "*=cpu"});
  const ProcessResult result = modelc({"verify", "digits.so", "--data", digitsData, "--simulate"});
  CHECK(result.status == 0);
  CHECK_THAT(result.errors, ContainsSubstring("nothing to simulate"));
}

TEST_CASE_METHOD(Workplace, "verify exits with 1 for a library of another model") {
  writeModel("neg.onnx", negation);
  writeModel("abs.onnx", "g (float[n,3] x) => (float[n,3] y) { y = Abs(x) }");
  succeed({"compile", "neg.onnx"});
  succeed({"verify", "neg.so", "--model", "neg.onnx", "--dim", "n=5"});
  CHECK(modelc({"verify", "neg.so", "--model", "abs.onnx", "--dim", "n=5"}).status == 1);
}

TEST_CASE_METHOD(Workplace, "the same model gives the same bytes, with any number of jobs") {
  succeed({"compile", digits, "-j1"});
  const auto first = contents();
  succeed({"compile", digits, "-j3"});
  CHECK((contents() == first));
}

TEST_CASE_METHOD(Workplace, "a dry run dumps the graph without nvcc, and writes nothing") {
  CHECK_THAT(succeed({"compile", "--dump-graph", digits, "--dry-run", "-o", "out/d.so"}),
             StartsWith("d for cpu\n") && ContainsSubstring("Conv+Relu"));
  const Json plan = Json::parse(succeed(
      {"compile", digits, "--dry-run", "--dump-graph=json", "--target=cuda", "--nvcc=missing"}));
  CHECK(plan["partitions"][0]["backend"] == "cuda");
  CHECK(contents().empty());
}

TEST_CASE_METHOD(Workplace, "the options --dim and --shape fix and bound dimensions") {
  writeModel("m.onnx", negation);
  const auto planWith = [&](const std::string &option) {
    return Json::parse(succeed({"compile", option, "m.onnx", "--dry-run", "--dump-graph=json"}));
  };
  CHECK(planWith("--dim=n=4")["outputs"][0]["shape"] == Json{4, 3});
  CHECK(planWith("--shape=x=5x?")["outputs"][0]["shape"] == Json{5, 3});
  CHECK(planWith("--dim=n=2..9")["dimensions"][0] == Json{{"name", "n"}, {"min", 2}, {"max", 9}});

  succeed({"compile", "m.onnx", "--dim", "n=2..9"});
  checkFailure({"verify", "m.so", "--model", "m.onnx", "--dim", "n=10"}, 2, "2..9");
}

TEST_CASE_METHOD(Workplace, "wrong options exit with 2, and say which is wrong") {
  writeModel("m.onnx", negation);
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"--dim=n", "NAME=N"},
      {"--dim=n=-1", "not an extent"},
      {"--dim=n=9..2", "empty"},
      {"--dim=batch=1", "batch"},
      {"--shape=z=1x3", "no such input"},
      {"--shape=x=1x4", "--shape"},
      {"--shape=x=3", "--shape"},
      {"--place=op:Conv=cpu", "matches no node"},
      {"--place=op:Neg=cuda", "not a back end"},
      {"--place=cpu", "PATTERN=BACKEND"},
      {"--disable-pass=inline", "not a pass"},
      {"--dump-graph=xml", "--dump-graph"},
      {"--target=tpu", "--target"},
      {"--cpu=z80", "not a CPU"},
      {"--triple=riscv64-linux-gnu", "cannot compile for"},
      {"--cuda-arch=80", "not an architecture"},
      {"--output=m.onnx", "DIR/NAME.so"}};
  for (const auto &[option, message] : mistakes)
    checkFailure({"compile", "m.onnx", option}, 2, message);
}

TEST_CASE_METHOD(Workplace, "a failed compilation leaves earlier outputs as they were") {
  succeed({"compile", digits, "-o", "out/m.so"});
  const std::string whole = readFile(digits);
  writeFile(folder / "truncated.onnx", whole.substr(0, whole.size() / 2));
  writeModel("unsupported.onnx", "g (float[3] x) => (float[3] y) { y = acme.Frobnicate(x) }");
  writeFile(folder / "nvcc", "#!/bin/sh\necho 'no space left' >&2\nexit 1\n");
  std::filesystem::permissions(folder / "nvcc", std::filesystem::perms::owner_all);

  for (const char *output : {"-oout/m.so", "-onew/folder/m.so"}) {
    checkFailure({"compile", "missing.onnx", output}, 3, "missing.onnx");
    checkFailure({"compile", "truncated.onnx", output}, 3, "truncated.onnx");
    checkFailure({"compile", "unsupported.onnx", output}, 3, "Frobnicate");
  }
  checkFailure({"compile", digits, "-oout/m.so", "--target=cuda", "--nvcc=./nvcc"}, 4,
               "no space left");
  checkFailure({"compile", digits, "-oout/m.so", "--target=cuda", "--nvcc=missing"}, 4, "missing");
  checkFailure({"compile", digits, "-oout/m.so/m.so"}, 4, "out/m.so");
}

TEST_CASE_METHOD(Workplace, "a C program needs only the header, the library, libc and libm") {
  succeed({"compile", digits});
  runHere({"cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", examples / "c/classify.c",
           "-I.", folder / "digits.so", "-o", "classify"});
  CHECK_THAT(runHere({folder / "classify"}), StartsWith("digit 3,"));

  const std::string section = runHere({"readelf", "--dynamic", "digits.so"});
  const std::regex needed(R"(NEEDED.*\[(.*)\])");
  std::set<std::string> libraries(
      std::sregex_token_iterator(section.begin(), section.end(), needed, 1), {});
  libraries.erase("libm.so.6");
  CHECK(libraries == std::set<std::string>{"libc.so.6"});
}

TEST_CASE_METHOD(Workplace, "two models link into one program") {
  writeModel("neg.onnx", negation);
  succeed({"compile", digits});
  succeed({"compile", "neg.onnx", "-o", "neg-2.so"});
  writeFile(folder / "both.c", R"(
    #include "digits.h"
    #include "neg-2.h"
    #include <stdio.h>
    int main(void) {
      printf("%s %s", digits_get_api(MODELC_ABI_VERSION)->name(),
             neg_2_get_api(MODELC_ABI_VERSION)->name());
    })");
  runHere({"cc", "both.c", folder / "digits.so", folder / "neg-2.so", "-o", "both"});
  CHECK(runHere({folder / "both"}) == "digits neg-2");
}

TEST_CASE_METHOD(Workplace, "another triple is cross-compiled for") {
  for (const auto &[triple, machine] :
       {std::pair("aarch64-linux-gnu", EM_AARCH64), std::pair("x86_64-linux-gnu", EM_X86_64)}) {
    succeed({"compile", digits, "--triple", triple});
    Elf64_Ehdr header;
    std::memcpy(&header, readFile(folder / "digits.so").data(), sizeof header);
    CHECK(header.e_type == ET_DYN);
    CHECK(header.e_machine == machine);
  }
}
