#include "provenance.h"

#include "driver/shape_options.h"
#include "llvm/file_hash.h"
#include "plugin/plugins.h"

#include <CLI/CLI.hpp>

namespace modelc {
namespace {

/// The options that can change what a library computes, or how. The others name places, refuse a
/// build or report on it, and must leave its bytes as they are.
constexpr std::array recordedOptions{
    "--target",         "--cpu",        "--triple",       "--cuda-arch",  "--dependent-launch",
    "--precision",      "--keep-fp32",  "--dim",          "--shape",      "--typical",
    "--const",          "--keep-input", "--state",        "--last-token", "--backend",
    "--backend-option", "--place",      "--disable-pass", "--tuning",     "--weights",
    "--split-dim"};

std::string byContents(const Path &file) { return "sha256:" + llvmgen::sha256Of(file); }

/// A file is named by its contents, since its path differs from one checkout to the next.
std::string withoutPaths(std::string_view option, const std::string &value) {
  if (option == "--const") {
    const auto [input, file] = splitAssignment(option, value, "INPUT=FILE");
    return input + "=" + byContents(file);
  }
  const bool isFile = option == "--tuning" || (option == "--backend" && isPluginFile(value));
  return isFile ? byContents(value) : value;
}

} // namespace

ProvenanceRecorder::ProvenanceRecorder(const CLI::App &command, const Path &model)
    : command(command) {
  std::packaged_task hash(
      [model](const std::stop_token &stop) { return llvmgen::sha256Of(model, stop); });
  modelHash = hash.get_future();
  hasher = std::jthread(std::move(hash));
}

Provenance ProvenanceRecorder::finish() {
  std::vector<std::string> options;
  for (const std::string name : recordedOptions) {
    const CLI::Option &option = *command.get_option(name);
    for (const std::string &value : option.results())
      if (value != option.get_default_str())
        options.push_back(value == "true" && option.get_expected_max() == 0
                              ? name
                              : name + "=" + withoutPaths(name, value));
  }
  return {std::move(options), modelHash.get()};
}

} // namespace modelc
