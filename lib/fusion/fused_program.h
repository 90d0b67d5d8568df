// The second stage of the IR: one region of the graph as a list of fused kernels.
#pragma once

#include "fusion/in_place.h"
#include "fusion/layout.h"

#include <unordered_set>

namespace modelc {

struct FusedControl;
using FusedNode = std::variant<FusedKernel, FusedControl>;
using FusedNodes = std::vector<FusedNode>;

/// A node that the plan carries out itself: a Measure, a Requirement, an Extern, or a Loop, whose
/// body is here. No kernel moves or fuses across one.
struct FusedControl {
  Node node;
  FusedNodes body;
};

struct FusedProgram {
  /// The values from outside that it reads, and those that are needed outside. All are row-major.
  Values inputs;
  Values outputs;
  /// The storage of each is both an input and an output.
  std::vector<InPlaceState> states;
  /// What it computes, with every composite opened. Only passes before fusion change these.
  std::vector<Node> primitives;
  /// The same as kernels, in execution order. Empty until `isFused`.
  FusedNodes nodes;
  bool isFused = false;

  Layouts layouts;
  std::vector<Remark> remarks;
  /// The memory traffic that fusion has saved.
  Expr bytesSaved = 0;

  /// The inputs and outputs, whose types and layouts are not the program's to change.
  std::unordered_set<Value> boundary() const;
};

/// Calls `action` on a list of nodes, and then on the body of each loop in it.
void forEachNodeList(FusedNodes &nodes, const std::function<void(FusedNodes &)> &action);
/// Calls `action` on each kernel, inside loops too.
void forEachKernel(FusedNodes &nodes, const std::function<void(FusedKernel &)> &action);

using KernelSet = std::unordered_set<const FusedKernel *>;
/// Removes these kernels, which must point into the list. True if there were any.
bool eraseKernels(FusedNodes &nodes, const KernelSet &kernels);

/// The tensors that the plan reads or writes to carry out a node, apart from what its body does.
Values valuesUsed(const FusedControl &control);

/// Makes the program store some tensors in another type or shape, but in the same layout.
void retype(FusedProgram &program, const Retyping &replacements);

} // namespace modelc
