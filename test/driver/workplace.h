// A fixture that runs the modelc program in an empty folder, and checks what it prints and writes.
#pragma once

#include "support/files.h"
#include "support/process.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <map>

namespace modelc::test {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using Words = std::vector<std::string>;

inline const Path examples = EXAMPLES_FOLDER;
inline const Path digits = examples / "digits/digits.onnx";
inline const Path digitsData = examples / "digits/test_data_set_0";

/// An empty folder to work in, which also serves as the one for temporary files.
class Workplace {
public:
  ProcessResult modelc(const Words &arguments) const {
    Words command{"env", "TMPDIR=" + folder.path().string(), MODELC_PROGRAM};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return runProcess(command, folder.path());
  }

  static std::string outputOf(const ProcessResult &result) {
    INFO(result.errors << result.output);
    REQUIRE(result.status == 0);
    return result.output;
  }
  std::string succeed(const Words &arguments) const { return outputOf(modelc(arguments)); }
  std::string runHere(const Words &command) const {
    return outputOf(runProcess(command, folder.path()));
  }

  /// Checks that a command fails as told, and that it adds, removes and changes no file.
  void checkFailure(const Words &arguments, int status, const std::string &message) const {
    CAPTURE(arguments);
    const auto before = contents();
    const ProcessResult result = modelc(arguments);
    CHECK(result.status == status);
    CHECK(result.output.empty());
    CHECK_THAT(result.errors, ContainsSubstring("error: ") && ContainsSubstring(message));
    CHECK((contents() == before));
  }

  /// Writes a binary model, given a graph in the text syntax.
  void writeModel(const Path &file, const std::string &graph) const;

  std::map<Path, std::string> contents() const {
    std::map<Path, std::string> files;
    for (const auto &entry : std::filesystem::recursive_directory_iterator(folder.path()))
      files[entry.path().lexically_relative(folder.path())] =
          entry.is_directory() ? "" : readFile(entry.path());
    return files;
  }

  Words fileNames() const {
    Words names;
    for (const auto &[name, bytes] : contents())
      names.push_back(name);
    return names;
  }

  TemporaryDirectory folder;
};

} // namespace modelc::test
