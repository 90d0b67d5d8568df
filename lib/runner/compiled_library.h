// Loads a library that modelc compiled, and describes its inputs, outputs and target.
#pragma once

#include "modelc/runtime.h"
#include "runner/port_info.h"
#include "support/files.h"

namespace modelc {

/// Whether `path` is an ELF file, as a compiled library is and an ONNX model is not.
bool looksLikeLibrary(const Path &path);

/// False for a library of another architecture. Any other file is a model error.
bool isLoadable(const Path &path);

/// Of a library for any architecture.
std::string graphJsonOf(const Path &library);

/// A loaded NAME.so. Describing one needs neither a GPU nor the CPU that it was built for.
/// Copies share it. While one is alive, opening its path again gives the same code, even if the
/// file has been replaced.
class CompiledLibrary {
public:
  /// A file that modelc did not compile for this architecture is a model error.
  explicit CompiledLibrary(const Path &path);

  const Path &path() const { return file; }
  const ModelcApi &api() const { return *table; }
  std::string_view graphJson() const { return table->graph_json(); }
  const std::vector<PortInfo> &inputs() const { return inputPorts; }
  const std::vector<PortInfo> &outputs() const { return outputPorts; }
  const std::vector<PortInfo> &states() const { return statePorts; }

  /// Whether one of the graph JSON's partitions has the device "cuda".
  bool usesGpu() const;
  /// The graph JSON's `target`.
  std::string target() const;
  /// The graph JSON's `precision`, or "fp32".
  std::string precision() const;
  /// The graph JSON's CPU levels, the best last. An older library lists none.
  std::vector<std::string> cpuLevels() const;
  /// The best of them that this machine can run, if there is one.
  std::optional<std::string> bestCpuLevel() const;

private:
  std::vector<PortInfo> describePorts(ModelcSide side) const;

  Path file;
  std::shared_ptr<void> handle;
  const ModelcApi *table = nullptr;
  std::vector<PortInfo> inputPorts;
  std::vector<PortInfo> outputPorts;
  std::vector<PortInfo> statePorts;
};

} // namespace modelc
