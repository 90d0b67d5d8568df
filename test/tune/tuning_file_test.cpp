#include "tune/tuning_file.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace modelc;
using Catch::Matchers::ContainsSubstring;
namespace fs = std::filesystem;

namespace {

/// As format 1 was released. Later versions must still read it.
const std::string sample = R"({
  "cpus": {
    "znver3": {
      "kernels": {
        "00a1": {
          "description": "MatMul: float32[8,8] to float32[8,8]",
          "schedule": "gemm 4x24, streaming rows",
          "threads": 2,
          "tried": 17
        }
      },
      "measured_on": "znver3"
    }
  },
  "tuning_format": 1
}
)";

const TunedCpu sampleCpu{
    "znver3",
    {{"00a1", {"gemm 4x24, streaming rows", "MatMul: float32[8,8] to float32[8,8]", 2, 17}}}};

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string inUtf16(std::string_view text, bool isBigEndian) {
  std::string bytes = isBigEndian ? "\xfe\xff" : "\xff\xfe";
  for (const char c : text)
    bytes += isBigEndian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

struct Folder {
  TemporaryDirectory folder;
  Path file = folder / "tuning.json";
};

} // namespace

TEST_CASE_METHOD(Folder, "a tuning file is written with sorted keys") {
  updateTuningFile(file, "znver3", sampleCpu);
  CHECK(readFile(file) == sample);
  CHECK(std::ranges::distance(fs::directory_iterator(folder.path())) == 1);
}

TEST_CASE_METHOD(Folder, "a tuning file reads the same as Windows and editors save it") {
  const std::string withCrLf = replaced(sample, "\n", "\r\n");
  writeFile(file, GENERATE_COPY(withCrLf, "\xef\xbb\xbf" + sample, replaced(sample, "  ", "\t"),
                                replaced(sample, "\n", ""), inUtf16(withCrLf, false),
                                inUtf16(sample, true)));
  CHECK(readTuningFile(file).at("znver3").kernels.at("00a1").schedule ==
        "gemm 4x24, streaming rows");
  updateTuningFile(file, "znver3", {"znver3"});
  CHECK(readFile(file) == sample);
}

TEST_CASE_METHOD(Folder, "an update keeps other kernels, other CPUs and unknown fields") {
  writeFile(file, replaced(sample, R"("tried")", R"("why": "by hand", "tried")"));
  updateTuningFile(file, "znver3", {"znver3", {{"00b2", {"rows, 8 lanes"}}}});
  updateTuningFile(file, "x86-64-v4", {"icelake-server", {{"00a1", {"gemm 8x48"}}}});
  const TuningFile read = readTuningFile(file);
  CHECK(read.at("znver3").kernels.at("00a1").tried == 17);
  CHECK(read.at("znver3").kernels.at("00b2").schedule == "rows, 8 lanes");
  CHECK(read.at("x86-64-v4").kernels.at("00a1").schedule == "gemm 8x48");
  CHECK(readFile(file).contains("by hand"));
}

TEST_CASE_METHOD(Folder, "an update keeps a link and the permissions") {
  writeFile(folder / "real", "");
  fs::permissions(folder / "real", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real", file);
  updateTuningFile(file, "znver3", sampleCpu);
  CHECK(fs::is_symlink(file));
  CHECK(readFile(folder / "real") == sample);
  CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE_METHOD(Folder, "a damaged file is named for what it is, and never overwritten") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {sample.substr(0, 100), "damaged: parse error at line 6"},
      {replaced(sample, "      \"kernels", "<<<<<<< HEAD\n\"kernels"), "merge conflict"},
      {replaced(sample, "format\": 1", "format\": 2"), "has format 2"},
      {replaced(sample, "schedule", "shedule"), "the kernel '00a1' has no 'schedule'"},
      {replaced(sample, "17", "\"many\""), "in the kernel '00a1', 'tried' cannot be"},
      {R"({"tuning_format": 1, "cpus": []})", "'cpus' cannot be of type array"},
      {R"({"format_version": 1, "kernels": []})", "not a tuning file"},
      {"[]", "not a tuning file"},
      {"\x08\x0a\x12\x07pytorch", "not a tuning file"},
  }));
  writeFile(file, text);
  CHECK_THROWS_WITH(readTuningFile(file), ContainsSubstring(message) && ContainsSubstring(file));
  CHECK_THROWS_WITH(updateTuningFile(file, "znver3", sampleCpu), ContainsSubstring(message));
  CHECK(readFile(file) == text);
}

TEST_CASE_METHOD(Folder, "what another kind of machine has measured is not overwritten") {
  writeFile(file, sample);
  CHECK_THROWS_WITH(updateTuningFile(file, "znver3", {"znver5"}),
                    ContainsSubstring("measured on another CPU, znver3, and this is znver5"));
  CHECK(readFile(file) == sample);
}
