// If, Loop and Scan.
#include "onnx/import/axes.h"
#include "onnx/import/control/branches.h"
#include "onnx/import/control/choices.h"
#include "onnx/import/control/repeat.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/slicing.h"
#include "support/text.h"

#include <algorithm>
#include <ranges>

namespace modelc {
namespace {

/// Each unrolled trip is imported and compiled anew.
constexpr int64_t maxUnrolledTrips = 1024;
/// For a loop that only its condition ends.
constexpr int64_t unlimitedTrips = int64_t{1} << 40;

template <class T> std::vector<T> part(const std::vector<T> &list, size_t first, size_t count) {
  return {list.begin() + first, list.begin() + first + count};
}

/// The results of a body from `first` on, which are to be stacked.
Values scanOutputs(OpContext &op, const SourceGraph &body, const Operands &results, size_t first) {
  Values slices;
  for (size_t i = first; i < results.size(); ++i)
    if (!slices.emplace_back(settleOutput(op, results[i], body, body.outputs[i])).defined())
      throw modelError("the scan output '{}' must be a tensor", printable(body.outputs[i]));
  return slices;
}

const SourceGraph &subgraphWithOutputs(const OpContext &op, std::string_view name, size_t count) {
  const SourceGraph &subgraph = op.subgraph(name);
  if (subgraph.outputs.size() != count)
    throw modelError("its {} has {} outputs, but needs {}", name, subgraph.outputs.size(), count);
  return subgraph;
}

Operands importIf(OpContext &op) {
  const SourceGraph &then = subgraphWithOutputs(op, "then_branch", op.outputCount());
  const SourceGraph &otherwise = subgraphWithOutputs(op, "else_branch", op.outputCount());
  const Expr condition = op.scalarPosition(0) > 0;
  const EnclosingGraph &enclosing = op.enclosing();
  if (!enclosing.section.assumptions.allows(!condition))
    return enclosing.importInline(then, {});
  if (!enclosing.section.assumptions.allows(condition))
    return enclosing.importInline(otherwise, {});
  const auto side = [&](std::string_view name) {
    return Side{fmt::format("it takes its {}", name), [&, name](const Expr &isTaken) {
                  return enclosing.importSection(op.subgraph(name), {}, 0, isTaken);
                }};
  };
  return importBranches(
      op, {condition, side("then_branch"), side("else_branch"), describe(op.source())});
}

/// Within the body the iteration is below the trip count. Saying so lets indices simplify.
Expr belowCount(const Expr &iteration, const Expr &count) {
  return count.is(unlimitedTrips) ? iteration : iteration % max(count, 0);
}

/// Whether all that a body does with an input is to append to it, and to return that as an output.
bool onlyAppends(const SourceGraph &body, const std::string &input, const std::string &output) {
  int64_t uses = std::ranges::count(body.outputs, input) + std::ranges::count(body.outputs, output);
  bool appends = false;
  for (const SourceNode &node : body.nodes) {
    uses += std::ranges::count(node.reads, input) + std::ranges::count(node.reads, output);
    appends |= node.opType == "SequenceInsert" && node.inputs.size() == 2 &&
               node.inputs[0] == input && node.outputs == Strings{output};
  }
  return appends && uses == 2;
}

/// A Loop node. Its body maps (iteration, condition, states...) to (condition, states...,
/// slices...).
class LoopImporter {
public:
  explicit LoopImporter(OpContext &op)
      : op(op), body(subgraphWithOutputs(op, "body", op.outputCount() + 1)),
        initial(op.operands() | std::views::drop(2) | std::ranges::to<Operands>()) {
    op.require(initial.size() <= op.outputCount(), "it carries {} values, but has {} outputs",
               initial.size(), op.outputCount());
    const Expr limit = op.hasInput(0) ? op.scalarPosition(0) : unlimitedTrips;
    trips = clamp(limit, 0, unlimitedTrips);
    starts = op.hasInput(1) ? op.scalarPosition(1) > 0 : true;
  }

  Operands run() {
    if (isWorthUnrolling())
      if (std::optional<Operands> results = tryUnrolling())
        return *results;
    const Expr count = select(starts, trips, 0);
    const std::vector<Node> before = op.nodesSoFar();
    try {
      return asLoop(count);
    } catch (const OperandMismatch &mismatch) {
      if (!mayStayIdle(count))
        throw;
      op.revertTo(before);
      refuseUnless(op, equal(count, 0),
                   fmt::format("cannot make a trip ({}); give inputs for which it makes none",
                               mismatch.what()));
      return initial;
    }
  }

private:
  /// The counter and the condition are scalars, unless the body declares them with the shape [1].
  Value headerInput(size_t position, DType type, const Expr &value) {
    const auto declared = position < body.inputs.size()
                              ? body.inputShapes.find(body.inputs[position])
                              : body.inputShapes.end();
    const bool hasRankOne = declared != body.inputShapes.end() && declared->second.size() == 1;
    return op.fromElements(type, hasRankOne ? Shape{1} : Shape{}, {value});
  }

  Operands arguments(const Expr &iteration, const Operands &states) {
    return concat(
        Operands{headerInput(0, DType::Int64, iteration), headerInput(1, DType::Bool, true)},
        states);
  }

  /// 1 if there is to be another trip. ONNX says that a loop with a count and no condition input
  /// ignores the body's condition. But ONNX Runtime obeys it, and exporters write `break` that way.
  Expr goesOn(const Operands &results) {
    const Value condition = tensorOf(results[0]);
    if (condition.defined() && condition.dtype() == DType::Bool && condition.size().is(1))
      return cast(DType::Index, elementAt(condition, 0));
    op.require(op.hasInput(0) && !op.hasInput(1),
               "the first output of its body must be one boolean");
    return 1;
  }

  /// Whether the loop may make no trip, so that a body which does not fit the states is no error.
  /// An inner loop may iterate over a sequence that is still empty on the outer loop's first trip.
  bool mayStayIdle(const Expr &count) const {
    const Exprs &iterations = op.enclosing().section.iterations;
    const bool isNested = !std::ranges::all_of(iterations, &Expr::isConstant);
    return initial.size() == op.outputCount() &&
           (count.is(0) || (isNested && !provably(count > 0)));
  }

  Operands asLoop(const Expr &count) {
    const auto trip = [&](const Expr &iteration, const Operands &states) {
      const Operands results = addSection(
          op, op.enclosing().importSection(body, arguments(belowCount(iteration, trips), states),
                                           iteration, true));
      return LoopOperands{part(results, 1, states.size()),
                          scanOutputs(op, body, results, 1 + states.size()),
                          op.measured({goesOn(results)}, {0, 1})[0] > 0};
    };
    std::vector<bool> isAppendedTo;
    for (const auto &[input, output] :
         std::views::zip(body.inputs | std::views::drop(2), body.outputs | std::views::drop(1)))
      isAppendedTo.push_back(isList(isAppendedTo.size()) && onlyAppends(body, input, output));
    const LoopOperands last = repeat(op, count, initial, trip, isAppendedTo);
    return concat(last.states, toOperands(last.stacks));
  }

  bool isList(size_t state) const {
    return state < initial.size() && std::holds_alternative<Sequence>(initial[state]);
  }

  /// Unrolling keeps a known sequence or an empty optional known, so it costs nothing at run time.
  bool isWorthUnrolling() const {
    const auto isKnown = [](const Operand &state) {
      return std::holds_alternative<Sequence>(state) ||
             (std::holds_alternative<Value>(state) && !isPresent(state));
    };
    return std::ranges::any_of(initial, isKnown) &&
           (trips.is(unlimitedTrips) || !provably(trips > maxUnrolledTrips));
  }

  /// Leaves no trace if the number of trips turns out to be unknown or large.
  std::optional<Operands> tryUnrolling() {
    const EnclosingGraph &enclosing = op.enclosing();
    const Section section = enclosing.section;
    const size_t nodeCount = enclosing.nodes.size();
    const std::vector<Node> ownNodes = op.nodesSoFar();
    std::optional<Operands> results = unrolled();
    if (!results) {
      enclosing.section = section;
      enclosing.nodes.resize(nodeCount);
      op.revertTo(ownNodes);
    }
    return results;
  }

  std::optional<Operands> unrolled() {
    Operands states = initial;
    std::vector<Values> slices(op.outputCount() - initial.size());
    Expr more = starts;
    for (int64_t trip = 0; !provably(!more | (trip >= trips)); ++trip) {
      if (!provably(more & (trip < trips)) || trip == maxUnrolledTrips)
        return std::nullopt;
      const Operands results = op.enclosing().importInline(body, arguments(trip, states));
      states = part(results, 1, states.size());
      for (const auto &[list, slice] :
           std::views::zip(slices, scanOutputs(op, body, results, 1 + states.size())))
        list.push_back(slice);
      more = goesOn(results) > 0;
    }
    for (const Values &list : slices) {
      if (list.empty()) // With no trips, only the body can tell the slice's shape.
        return std::nullopt;
      states.emplace_back(stack(op, list, 0));
    }
    return states;
  }

  OpContext &op;
  const SourceGraph &body;
  Operands initial;
  Expr trips, starts;
};

Operands importLoop(OpContext &op) { return LoopImporter(op).run(); }

/// How Scan walks along one of its inputs or outputs.
struct ScanAxis {
  int64_t axis;
  bool isBackward;

  Expr position(const Expr &iteration, const Expr &length) const {
    return isBackward ? length - 1 - iteration : iteration;
  }
};

std::vector<ScanAxis> scanAxesOf(const OpContext &op, std::string_view axes,
                                 std::string_view directions, size_t count) {
  std::vector<ScanAxis> scanAxes;
  const Ints zeros(count, 0);
  for (const auto &[axis, direction] :
       std::views::zip(op.attr(axes, zeros), op.attr(directions, zeros)))
    scanAxes.push_back({axis, direction != 0});
  return scanAxes;
}

/// Runs Scan's body over `inputs`, the states and then what is scanned. `outerIteration` counts the
/// times that this has been done before.
Values scanOver(OpContext &op, const Values &inputs, const Expr &outerIteration) {
  const int64_t scannedCount = op.attr<int64_t>("num_scan_inputs");
  const int64_t stateCount = std::ssize(inputs) - scannedCount;
  op.require(scannedCount > 0 && stateCount >= 0 &&
                 std::cmp_less_equal(stateCount, op.outputCount()),
             "num_scan_inputs is {}, which does not fit its inputs and outputs", scannedCount);
  const size_t stackCount = op.outputCount() - stateCount;
  const SourceGraph &body = subgraphWithOutputs(op, "body", op.outputCount());
  const Values scanned = part(inputs, stateCount, scannedCount);
  const std::vector<ScanAxis> reads = scanAxesOf(
      op, "scan_input_axes", op.opset() < 9 ? "directions" : "scan_input_directions", scannedCount);
  const std::vector<ScanAxis> writes =
      scanAxesOf(op, "scan_output_axes", "scan_output_directions", stackCount);

  const Expr length = scanned[0].shape()[toAxis(reads[0].axis, scanned[0].rank())];
  for (const auto &[x, scanAxis] : std::views::zip(scanned, reads))
    op.require(equal(x.shape()[toAxis(scanAxis.axis, x.rank())], length),
               "'{}' does not have the length {} of the first scan input", printable(x.name()),
               length);
  const auto trip = [&](const Expr &iteration, Operands arguments) {
    for (const auto &[x, scanAxis] : std::views::zip(scanned, reads))
      arguments.emplace_back(
          sliceAt(op, x, toAxis(scanAxis.axis, x.rank()), scanAxis.position(iteration, length)));
    const Operands results =
        addSection(op, op.enclosing().importSection(body, arguments,
                                                    outerIteration * length + iteration, true));
    return LoopOperands{part(results, 0, stateCount), scanOutputs(op, body, results, stateCount)};
  };
  const LoopOperands last = repeat(op, length, toOperands(part(inputs, 0, stateCount)), trip);

  Values results;
  for (const auto &[state, name] : std::views::zip(last.states, body.outputs))
    if (!results.emplace_back(settleOutput(op, state, body, name)).defined())
      throw modelError("the state '{}' must be a tensor", printable(name));
  for (const auto &[stacked, scanAxis] : std::views::zip(last.stacks, writes)) {
    const size_t axis = toAxis(scanAxis.axis, stacked.rank());
    results.push_back(
        op.map(inserted(drop(stacked.shape(), 1), axis, length), [&](const Indices &at) {
          return stacked(concat({scanAxis.position(at[axis], length)}, without(at, {axis})));
        }));
  }
  return results;
}

Values importScan(OpContext &op) {
  if (op.opset() >= 9)
    return scanOver(op, op.inputs(), 0);

  // In opset 8 everything has a batch axis in front.
  op.require(!op.hasInput(0),
             "sequence_lens is unsupported; export the model for opset 9 or later");
  const Expr batchSize = op.inputOfRankAtLeast(1, 1).shape()[0];
  const auto trip = [&](const Expr &sample, const Values &) {
    Values inputs;
    for (size_t i = 1; i < op.inputs().size(); ++i) {
      const Value x = op.inputOfRankAtLeast(i, 1);
      op.require(equal(x.shape()[0], batchSize), "its inputs differ in their batch size");
      inputs.push_back(sliceAt(op, x, 0, sample));
    }
    return Builder::LoopValues{.stacks = scanOver(op, inputs, sample)};
  };
  return op.loop(batchSize, {}, trip).stacks;
}

} // namespace

Operators controlOperators() {
  return {{"If", importIf}, {"Loop", importLoop}, {"Scan", importScan}};
}

} // namespace modelc
