// Runs the modelc program itself.
#include "onnx/file/tensor_file.h"
#include "runner/checks.h"
#include "runner/npy.h"
#include "support/process.h"

#include <nlohmann/json.hpp>

#include <cmath>

using namespace modelc;
using namespace modelc::test;
using Catch::Matchers::StartsWith;

namespace {

/// A folder with lookup.so, its inputs as x.npy, bias.npy and picks.npy, and as data/.
class Workplace {
public:
  Workplace() {
    std::filesystem::copy(program("lookup"), folder / "lookup.so");
    createDirectories(folder / "data");
    const std::vector<Tensor> inputs = lookupInputs({1, 0, 1, 0, 1});
    const char *names[] = {"x", "bias", "picks"};
    for (size_t i = 0; i < inputs.size(); ++i) {
      writeNpy(folder / fmt::format("{}.npy", names[i]), inputs[i]);
      writeTensorProto(folder / fmt::format("data/input_{}.pb", i), inputs[i], names[i]);
    }
  }

  ProcessResult modelc(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), MODELC_PROGRAM);
    return runProcess(arguments, folder.path());
  }

  TemporaryDirectory folder;
  Path digits = DIGITS_FOLDER;
};

} // namespace

TEST_CASE_METHOD(Workplace, "run prints and writes the outputs") {
  const ProcessResult result =
      modelc({"run", "--input", "x=x.npy", "lookup.so", "--input", "picks=picks.npy", "--input",
              "bias=data/input_1.pb", "--output-dir", "a/b", "--threads", "2"});
  CHECK(result.status == 0);
  CHECK(result.errors.empty());
  CHECK(result.output == "picked: float32[5,4]\n"
                         "  12 14 16 18 1 2 3 4 12 14 16 18 1 2 3 4 ...\n"
                         "table: float32[2,4]\n"
                         "  1 2 3 4 12 14 16 18\n");
  CHECK(readNpy(folder / "a/b/output_1.npy").realAt(7) == 18);
}

TEST_CASE_METHOD(Workplace, "run interprets an ONNX file") {
  const ProcessResult result =
      modelc({"run", digits / "digits.onnx", "--input", "image=" + (digits / "sample.npy").string(),
              "--output-dir", "."});
  CHECK_THAT(result.output, StartsWith("probabilities: float32[1,10]\n"));
  CHECK(readNpy(folder / "output_0.npy").realAt(2) > 0.5);
}

TEST_CASE_METHOD(Workplace, "verify exits with 1 for a difference beyond the tolerance") {
  modelc({"run", "lookup.so", "--data", "data", "--output-dir", "data", "--output-format=pb"});
  CHECK(modelc({"verify", "lookup.so", "--data", "data"}).status == 0);

  writeTensorProto(folder / "data/output_1.pb", floats({2, 4}, {1, 2, 3, 4, 12, 14, 16, 19}), "");
  const ProcessResult result = modelc({"verify", "lookup.so", "--data", "data"});
  CHECK(result.status == 1);
  CHECK_THAT(result.output, StartsWith("picked: ok") && ContainsSubstring("table: MISMATCH"));
  CHECK(modelc({"verify", "lookup.so", "--data", "data", "--atol", "1"}).status == 0);
  CHECK(modelc({"verify", "lookup.so", "--data", "data", "--rel-l2", "0.1"}).status == 0);
  CHECK(modelc({"verify", "lookup.so", "--data", "data", "--rel-l2", "nan"}).status == 2);
}

TEST_CASE_METHOD(Workplace, "bench prints JSON or a table, and logs only to stderr") {
  const ProcessResult result = modelc(
      {"bench", "lookup.so", "--dim", "rows=64", "--seconds", "0.01", "--profile", "--json"});
  const auto report = nlohmann::json::parse(result.output);
  CHECK((report["min_ms"] > 0 && report["min_ms"] <= report["median_ms"] &&
         report["median_ms"] <= report["p90_ms"] && report["p90_ms"] <= report["p99_ms"]));
  CHECK((report["runs"] >= 5 && report["load_ms"] > 0 && report["dimensions"]["rows"] == 64));
  CHECK(report["kernels"][1]["name"] == "pick");
  const double gigaflops = report["kernels"][0]["gflops_per_s"];
  CHECK(std::lround(gigaflops * report["kernels"][0]["median_ms"].get<double>() * 1e6) == 8 * 64);
  CHECK_THAT(result.errors, StartsWith("info: using count=1"));

  CHECK_THAT(modelc({"bench", "lookup.so", "--seconds=0", "--profile"}).output,
             ContainsSubstring("scale (Mul+Add): m, a\n") && ContainsSubstring("over 5 runs"));
  CHECK(modelc({"-q", "bench", "lookup.so", "--seconds=0"}).errors.empty());
  CHECK(modelc({"bench", "lookup.so", "--seconds=0", "-q"}).errors.empty());
}

TEST_CASE_METHOD(Workplace, "a bare --simulate never consumes the next word") {
  const auto run = [&](const std::string &flag) {
    return modelc(
        {"run", flag, program("shuffle"), "--input", "x=bias.npy", "--input", "picks=swap.npy"});
  };
  writeNpy(folder / "swap.npy", longs({1, 0}));
  CHECK(run("--simulate").output == "y: float32[2]\n  100 0\n");
  CHECK(run("--simulate=sm_90").errors == "info: simulating an sm_90 GPU\n");
  CHECK(run("--simulate=gpu").status == 2);
  // With no driver, or with one that rejects this program's image, nothing falls back silently.
  const ProcessResult result = run("-q");
  CHECK(result.status == 4);
  CHECK_THAT(result.errors, ContainsSubstring("--simulate"));
}

TEST_CASE_METHOD(Workplace, "errors go to stderr with their notes and exit codes") {
  const ProcessResult result = modelc({"run", "lookup.so", "--input", "y=x.npy"});
  CHECK(result.status == 2);
  CHECK(result.output.empty());
  CHECK(result.errors == "error: the model has no input 'y'\n"
                         "  note: the model's inputs are 'x', 'bias', 'picks'\n");

  CHECK_THAT(modelc({"rnu"}).errors, StartsWith("error: 'rnu' is not a command"));
  CHECK(modelc({}).status == 2);
  CHECK(modelc({"run", "lookup.so", "--nonsense"}).status == 2);
  CHECK(modelc({"verify", "lookup.so"}).status == 2);
  CHECK(modelc({"verify", "lookup.so", "--model", digits / "digits.onnx"}).status == 2);
  CHECK(modelc({"bench", "lookup.so", "--threads", "-1"}).status == 2);
  CHECK(modelc({"bench", "missing.so"}).status == 3);
  CHECK(modelc({"bench", "x.npy"}).status == 3);
  CHECK(modelc({"run", "--help"}).status == 0);
  CHECK_THAT(modelc({"--version"}).output, StartsWith("modelc "));
}
