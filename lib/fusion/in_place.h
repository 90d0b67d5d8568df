// Finds the states that a region can update in place, such as a key/value cache.
#pragma once

#include "fusion/fused_kernel.h"

#include <expected>
#include <unordered_set>

namespace modelc {

/// A state whose input and output are both the start of one tensor.
struct InPlaceState {
  /// The input, what is made of it by appending, and last the output, which may also be scattered
  /// into. All become views of the storage.
  Values versions;
  /// Has the state's shape, but room to spare along the axis that grows.
  Value storage;
  /// The undo log of a Scatter: for each row that it overwrites, where that starts in the storage,
  /// or -1, and what it held. The runtime puts them back if the run fails.
  Value savedOffsets;
  Value savedRows;

  /// The tensors that the region writes for it.
  Values written() const;
};

/// The dimensions that stay as they are from token to token: the batch, how many tokens a run adds,
/// and the room in the states. Nothing if no state is updated in place.
std::optional<Exprs> steadyDimensions(const std::vector<InPlaceState> &states);
/// Whether a size depends on any other that is known when a run starts.
bool changesWithEachToken(const Expr &size, const std::optional<Exprs> &steady);

/// Follows a state's output back to its input, through a region's primitives.
class InPlaceFinder {
public:
  /// Code other than kernels needs the `pinned` tensors, and so in a dense form.
  InPlaceFinder(std::vector<Node> primitives, std::unordered_set<Value> pinned);

  /// The error says why the state needs a second buffer.
  std::expected<InPlaceState, std::string> find(const Value &input, const Value &output,
                                                std::optional<size_t> growingAxis) const;

  /// Whether the output is the input, or that with parts appended along the axis.
  bool onlyAppends(const Value &input, const Value &output,
                   std::optional<size_t> growingAxis) const;

private:
  std::vector<Node> primitives;
  std::unordered_set<Value> pinned;
  std::unordered_map<Value, const Node *> producers;
  std::unordered_map<Value, int> readerCounts;
};

/// The kernel that fills the undo log, before `scatter` runs. Its loads have offsets already.
Loops savingOverwrittenRows(const InPlaceState &state, const Scatter &scatter);

} // namespace modelc
