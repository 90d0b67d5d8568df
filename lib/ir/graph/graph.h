// The graph IR. Each ONNX node is a Composite, which keeps the operator's name and attributes and
// has a body of primitives that compute it.
#pragma once

#include "ir/graph/extern.h"
#include "ir/graph/model_info.h"
#include "ir/graph/port_meaning.h"
#include "ir/graph/primitives.h"

#include <map>
#include <variant>

namespace modelc {

struct Node;

/// The ONNX node that something came from.
struct Origin {
  std::string name;
  std::string opType;
  /// Its place among the imported nodes, which tells apart nodes of one name.
  size_t position = 0;

  bool operator==(const Origin &) const = default;
};

using Origins = std::vector<Origin>;

/// Adds those of `more` that are missing, keeping the order of import.
void mergeOrigins(Origins &origins, const Origins &more);

/// Whether a pattern, a glob on names or else "op:GLOB", matches any of these ONNX nodes.
bool matchesAny(const std::string &pattern, const Origins &nodes);

using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>, std::vector<std::string>, Tensor>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// An ONNX operator, with the primitives that compute it. The node's inputs and outputs are the
/// operator's, by position; an omitted one is an undefined Value. The body reads those inputs and
/// constants, and defines those outputs.
struct Composite {
  std::string opType;
  Attributes attributes;
  std::vector<Node> body;
  /// The opset of the default domain, which decides what the attributes mean.
  int64_t opset = 0;
  /// False if constant folding would only expand weights, as dequantizing them does.
  bool mayFold = true;
  /// Whether the operator has a subgraph or a huge attribute, or takes or makes a sequence or
  /// strings, which the node does not show.
  bool hasHiddenOperands = false;
  /// Whether a pass has turned it into a product of quantized integers. The node's inputs are then
  /// the integers, scales and zero points, in no fixed order, instead of the operator's.
  bool sumsIntegers = false;
};

/// Runs `body` up to `tripCount` times. The body may read any value defined before the loop.
/// A branch is a loop of at most one trip. The node's last output is the token of its symbols.
struct Loop {
  /// `current` is `initial` at first and `next` after each trip. The loop's outputs include it.
  template <class T> struct Carried {
    T initial, current, next;
  };
  using State = Carried<Value>;
  /// Row `iteration` of the output `stacked` is that trip's `slice`.
  struct Stack {
    Value slice, stacked;
  };

  /// A Symbol. After the loop it is the number of trips made.
  Expr iteration;
  Expr tripCount;
  /// Tested before each trip.
  Expr keepGoing = true;
  std::vector<Node> body;
  std::vector<State> states;
  std::vector<Stack> stacks;
  /// Symbols that change from trip to trip, such as the extents of a state that grows.
  std::vector<Carried<Expr>> symbols;
};

using Operation = std::variant<Composite, Map, Reduce, MatMul, Conv, TreeEnsemble, Concat, Scatter,
                               Measure, Requirement, Loop, Extern>;

struct Node {
  Operation operation;
  Values inputs;
  Values outputs;
  Origins origins;

  template <class T> const T *as() const { return std::get_if<T>(&operation); }
};

/// What a pass wants the user to know about a node.
struct Remark {
  Origin node;
  std::string text;
  /// The kernel pass that declined to optimize the node. Empty if the remark is about something
  /// else.
  std::string pass;
};

/// An input whose value the context keeps: each run's is the last one's result for an output.
struct State {
  /// Positions among the graph's inputs and outputs.
  size_t input = 0;
  size_t output = 0;
  /// It starts as zeros of this shape. Each extent is a constant or a dimension of another input.
  Shape initialShape;
  std::optional<size_t> growingAxis;
  /// Whether an empty output stands for the input, as a merged decoder's does for a cache that it
  /// has only read.
  bool hasPlaceholder = false;
};

/// The operator that --last-token puts before an output.
inline constexpr std::string_view lastTokenOperator = "LastToken";

/// A model in SSA form. Constants need no node. Each output is a value of its own, which a node
/// defines: never an input, a constant or a repeat.
struct Graph {
  std::string name;
  /// Each extent is a constant or a bare Symbol.
  Values inputs;
  Values outputs;
  PortMeanings meanings;
  ModelInfo info;
  std::vector<State> states;
  /// Composites, each after those it reads from.
  std::vector<Node> nodes;
  /// The requirements that can be checked before a run starts.
  std::vector<Requirement> requirements;
  std::vector<Remark> remarks;
  /// How many nodes the model has, with functions expanded and before any are folded.
  size_t sourceNodeCount = 0;
  /// The position of the next Origin.
  size_t originCount = 0;

  /// The dynamic dimensions, in order of first appearance among the inputs.
  Exprs symbols() const;
};

/// The nested nodes of a Composite or Loop; null for other operations.
const std::vector<Node> *bodyOf(const Node &node);

/// The Map of a composite that has no other primitive and no other output; else null.
const Map *soleMapOf(const Node &node);

/// The expressions of a primitive that may load.
Exprs expressionsOf(const Operation &operation);
void changeExpressions(Operation &operation, const std::function<Expr(const Expr &)> &change);

/// The values that a node reads and does not itself define, each once. Unlike `inputs`, this has
/// tokens and the constants made inside a composite, and lacks inputs that mattered only for their
/// shapes.
Values valuesRead(const Node &node);
/// The outputs that are not omitted, and the tokens defined in the body.
Values valuesDefined(const Node &node);

/// Makes a node read `replacements[v]` wherever it read `v`.
void replaceInputs(Node &node, const std::unordered_map<Value, Value> &replacements);

/// The primitives of these nodes, with every Composite replaced by its body, inside loops too.
std::vector<Node> inlineComposites(const std::vector<Node> &nodes);

/// Drops the nodes that `needed` does not depend on, inside composites too. True if any was
/// dropped. A Requirement is always needed.
bool removeUnusedNodes(std::vector<Node> &nodes, const Values &needed);

/// The ONNX node that a message about this one should name, among all that it came from.
const Origin &mainOrigin(const Node &node);

/// "Conv", "Map", ...
std::string_view operationName(const Node &node);
/// The name that users and plug-ins see: "QuantizedConv" for a Conv that sums integers.
std::string publicName(const Node &node);
/// Whether the node is this ONNX operator, with the operator's own inputs.
bool isOperator(const Node &node, std::string_view opType);

} // namespace modelc
