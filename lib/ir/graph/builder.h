// The interface through which importers and passes build primitives, such as maps, reductions,
// products and loops, from functions of their indices.
#pragma once

#include "ir/graph/graph.h"

namespace modelc {

/// Appends primitives to a list of nodes.
///
/// A small result whose elements follow from constants and symbols becomes a constant, or a value
/// with known elements that reads nothing. That is how shape computations are folded away.
class Builder {
public:
  using Element = std::function<Expr(const Indices &)>;
  /// Takes the indices into the result, then those that are reduced over.
  template <class Result> using Body = std::function<Result(const Indices &, const Indices &)>;

  /// New values are named after `origin`, and new nodes remember it.
  explicit Builder(Origin origin) : origin(std::move(origin)) {}

  /// An element of type Index is stored as int64.
  Value map(const Shape &shape, const Element &element);
  /// A tensor of the given scalars, in row-major order.
  Value fromElements(DType type, const Shape &shape, const Exprs &elements);
  /// Always a new node, even for a constant.
  Value copy(const Value &x);
  /// The caller checks that the sizes agree.
  Value reshape(const Value &x, const Shape &shape);
  /// The caller checks that the types and the other extents agree.
  Value concatenate(const Values &parts, size_t axis);

  /// Combines elements with Add, Mul, Min or Max. Widen half types first.
  Value reduce(Op combiner, const Shape &shape, const Shape &reduced, const Body<Expr> &element);
  /// One result for each accumulator, whose variables need distinct names and a tensor's type.
  Values reduce(const Shape &shape, const Shape &reduced,
                const Body<std::vector<Accumulator>> &body);

  /// By convention `rhs` is the side that varies along the last axis, or holds the weights.
  /// Half types are widened, so their result is float32. The same goes for conv().
  Value matMul(const Shape &shape, const Shape &reduced, const Body<Expr> &lhs,
               const Body<Expr> &rhs);
  Value conv(const Shape &shape, const Value &image, const Value &filter,
             std::vector<Window> windows, int64_t groups);

  /// `features` is [row, feature], and is converted to the forest's type. The caller checks that it
  /// has every feature that is tested.
  Value treeEnsemble(const Value &features, std::shared_ptr<const Forest> forest);

  /// The running values of one accumulator along the last axis of `shape`.
  Value scan(const Shape &shape, const std::function<Accumulator(const Indices &)> &body);

  struct Update {
    Indices indices;
    Expr value;
  };
  /// See Scatter. The indices must be in range: check or clamp them.
  Value scatter(const Value &base, const Shape &independent, const Shape &ordered,
                std::optional<Op> combiner, const Body<Update> &update);

  /// The elements of a small integer or boolean tensor as Index expressions, clamped to `range`.
  /// Those that are not known become symbols, for which the host must wait if the tensor is on a
  /// GPU.
  Exprs measure(const Value &x, Interval range);
  /// Fails the run at this point unless the condition holds.
  void add(Requirement requirement);

  struct LoopValues {
    Values states;
    Values stacks;
    /// Set by the body: the condition, on symbols, for another trip. Unused in the result of
    /// loop().
    Expr goesOn = true;
  };
  using LoopBody = std::function<LoopValues(const Expr &, const Values &)>;
  /// `body` gets the iteration and the states, builds with this builder, and returns the next
  /// states and a slice of each stack. Returns the last states and the whole stacks.
  /// A state may change its extents but not its rank; `body` is then called again, with symbols
  /// for those extents, and what it built before is dropped.
  LoopValues loop(const Expr &tripCount, const Values &initialStates, const LoopBody &body);

  /// The results of `then` if a condition on symbols holds, else those of `otherwise`. Only that
  /// side runs. The two may differ in their extents.
  Values branch(const Expr &condition, const std::function<Values()> &then,
                const std::function<Values()> &otherwise);

  /// Appends a node that was made elsewhere.
  void add(Node node) { nodes.push_back(std::move(node)); }
  std::vector<Node> takeNodes() { return std::exchange(nodes, {}); }

private:
  /// For each state, whether each extent changes from trip to trip.
  using ChangingAxes = std::vector<std::vector<bool>>;

  std::string freshName();
  Expr freshSymbol(std::string_view kind, Interval range, const Value &token);
  /// Returns nothing if it finds more changing axes. It adds them to `changing` for the next try.
  std::optional<LoopValues> tryLoop(const Expr &tripCount, const Values &initialStates,
                                    const LoopBody &body, ChangingAxes &changing);
  Value append(Operation operation, Values inputs, Value output);
  Value appendComputed(Operation operation, DType type, const Shape &shape);

  Origin origin;
  std::vector<Node> nodes;
  int nameCount = 0;
};

/// An Identity whose output is a value of its own, even if `value` is a constant.
Node makeIdentity(const Value &value, const Origin &origin);

/// All elements in row-major order, if the value is small and they follow from the symbols.
std::optional<Exprs> knownElements(const Value &value);

} // namespace modelc
