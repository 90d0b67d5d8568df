// The interface between the partitioner and whatever compiles a part of the graph.
#pragma once

#include "fusion/passes/kernel_pass.h"
#include "plan/lower.h"

namespace modelc {

/// Consecutive work for one back end.
struct Region {
  std::vector<Node> nodes;
  /// The values from outside that it reads, other than constants.
  Values inputs;
  /// The values it defines that are needed outside. Like the inputs, they are row-major.
  Values outputs;
  /// The storage of each stands for its first version among the inputs, and its last among the
  /// outputs.
  std::vector<InPlaceState> states;
};

/// Something that can compile part of a graph. Each refusal is a reason for the user to read.
class Backend {
public:
  Backend() = default;
  Backend(const Backend &) = delete;
  Backend &operator=(const Backend &) = delete;
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  /// Where its tensors live.
  virtual Device device() const = 0;

  /// Whether it honours Region::states.
  virtual bool updatesInPlace() const { return false; }

  virtual Refusal refuseNode(const Node &) const { return std::nullopt; }
  /// The nodes of a refused region are offered to the back ends that follow.
  virtual Refusal refuseRegion(const Region &) const { return std::nullopt; }

  virtual LoweredRegion compile(const Region &region) const = 0;
};

/// Runs the kernel passes on a region, for a built-in back end. The driver supplies it, since the
/// command line decides which passes run and what is printed.
using KernelPipeline = std::function<FusedProgram(const Region &, const PassTarget &)>;

/// The reason to refuse a node that holds a custom operator with no code for this device.
Refusal whyNoCodeFor(Device device, const Node &node);

/// In order of preference. The last is the fallback.
using Backends = std::vector<std::unique_ptr<Backend>>;

} // namespace modelc
