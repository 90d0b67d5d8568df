// What every operator's importer is given: the node's inputs and attributes, ways to check them,
// and a builder for its primitives.
#pragma once

#include "ir/expr/index.h"
#include "ir/expr/rewrite.h"
#include "ir/expr/shape.h"
#include "ir/graph/builder.h"
#include "onnx/import/enclosing_graph.h"
#include "support/error.h"

namespace modelc {

using Ints = std::vector<int64_t>;
using Reals = std::vector<double>;
using Strings = std::vector<std::string>;

/// `e` in the type that arithmetic on it is done in.
inline Expr widen(const Expr &e) { return cast(arithmeticType(e.dtype()), e); }

/// The node already agrees with its schema: required inputs and attributes are there, with the
/// right types. Ranks and extents are for the importer to check. The caller adds the node's name
/// to any error.
class OpContext : public Builder {
public:
  OpContext(const Origin &origin, const SourceNode &node, Operands operands, const Opsets &opsets,
            const EnclosingGraph &enclosing);

  const SourceNode &source() const { return node; }
  /// The version of the operator's own domain, and that of the default one.
  int64_t opset() const { return opsets.of(node.domain); }
  int64_t defaultOpset() const { return opsets.of(""); }

  /// Its place among the imported nodes.
  size_t position() const { return place; }
  const EnclosingGraph &enclosing() const { return enclosingGraph; }
  const SizeFacts &facts() const { return enclosingGraph.section.facts; }

  const Operands &operands() const { return given; }
  /// The operands that are tensors; the others are undefined.
  const Values &inputs() const { return tensors; }
  bool hasInput(size_t position) const;
  /// Whether the context keeps the input between runs.
  bool isState(size_t position) const;
  /// Undefined if it was omitted.
  Value input(size_t position) const { return hasInput(position) ? tensors[position] : Value(); }
  Value inputOfRank(size_t position, size_t rank) const;
  Value inputOfRankAtLeast(size_t position, size_t rank) const;
  /// `role` is what the message calls the input. An omitted input is undefined.
  Value inputOfShape(size_t position, const Shape &shape, std::string_view role);
  /// The only element of an input, whatever its rank.
  Expr scalarInput(size_t position);

  /// The elements of a short list. Those that are not known when compiling are loads.
  Exprs listInput(size_t position) const;
  /// Like listInput(), but loads are measured into symbols, and huge values saturate. If the data
  /// decides the list's length too, that is checked in each run.
  Exprs positionInput(size_t position);
  /// Like positionInput(), but a huge value fails the run.
  Exprs indexInput(size_t position);
  /// Like indexInput(), but a negative value fails too.
  Shape shapeInput(size_t position);
  /// The only element of positionInput() and of indexInput().
  Expr scalarPosition(size_t position);
  Expr scalarIndex(size_t position);
  /// For the inputs that the operator's table entry lists as known when compiling.
  Ints constantInput(size_t position) const;
  int64_t constantScalar(size_t position) const;
  /// For lists that were attributes until some opset made them inputs.
  std::optional<Exprs> indicesFrom(std::string_view attribute, size_t position);
  std::optional<Ints> constantsFrom(std::string_view attribute, size_t position) const;

  /// Turns indices that are computed from the data into symbols, clamped to `range`.
  Exprs measured(Exprs indices, Interval range);
  /// The same for extents, which fail the run if they are negative or huge.
  Shape measuredShape(const Shape &extents, std::string_view role);

  bool hasSubgraph() const { return !node.subgraphs.empty(); }
  const SourceGraph &subgraph(std::string_view name) const;

  size_t outputCount() const { return node.outputs.size(); }
  bool wantsOutput(size_t position) const;

  template <class T> std::optional<T> findAttr(std::string_view name) const {
    const auto found = node.attributes.find(name);
    return found == node.attributes.end() ? std::optional<T>() : std::get<T>(found->second);
  }
  /// A list that may be too long to copy. Empty if the node lacks it.
  template <class T> std::span<const T> list(std::string_view name) const {
    const auto found = node.attributes.find(name);
    return found == node.attributes.end() ? std::span<const T>()
                                          : std::get<std::vector<T>>(found->second);
  }
  template <class T> T attr(std::string_view name) const {
    if (const std::optional<T> value = findAttr<T>(name))
      return *value;
    throw modelError("the attribute '{}' is missing", name);
  }
  int64_t attr(std::string_view name, std::integral auto fallback) const {
    return findAttr<int64_t>(name).value_or(fallback);
  }
  double attr(std::string_view name, double fallback) const;
  bool flag(std::string_view name, bool fallback = false) const { return attr(name, fallback); }
  /// A list that must be as long as its fallback.
  Ints attr(std::string_view name, const Ints &fallback) const;
  /// A string that must be one of `choices`, of which the first is the default.
  std::string choice(std::string_view name, const Strings &choices) const;

  /// A model error if the condition is false; a check in each run if that is not yet known.
  /// Call it before building what relies on it.
  template <class... Args>
  void require(const Expr &condition, fmt::format_string<Args...> format, Args &&...args) {
    if (!provably(condition))
      addRequirement(condition, fmt::format(format, std::forward<Args>(args)...));
  }
  /// An `index` that comes from `source`, as an Index that is checked to lie in [0, extent). `uses`
  /// is how many elements are gathered with it; if that is 0, a bad index is no error.
  Expr checkedIndex(const Value &source, const Expr &index, const Expr &extent, const Expr &uses);

  /// Applies a function of one, two or all of the inputs, with broadcasting. Half types reach it
  /// as float32, and a float result is cast back to the type of the first input.
  template <class Function> Value pointwise(const Function &function) {
    if constexpr (std::invocable<Function, Expr>)
      return pointwise({input(0)}, [&](const Exprs &x) { return function(x[0]); });
    else if constexpr (std::invocable<Function, Expr, Expr>)
      return pointwise(binaryOperands(), [&](const Exprs &x) { return function(x[0], x[1]); });
    else
      return pointwise(tensors, function);
  }
  Value pointwise(const Values &values, const std::function<Expr(const Exprs &)> &function);
  /// `x` itself if it already has that type.
  Value convert(DType type, const Value &x);

  /// What has been built, so that an importer can try something and take it back.
  std::vector<Node> nodesSoFar();
  void revertTo(const std::vector<Node> &earlier);

  /// Keeps the node even if all its inputs are constants.
  void forbidFolding() { foldable = false; }
  bool mayFold() const { return foldable; }

private:
  void addRequirement(Expr condition, const std::string &message);
  /// `x` as a constant, if all that it is computed from is constant.
  Value folded(const Value &x);
  Values binaryOperands();

  const SourceNode &node;
  Operands given;
  Values tensors;
  const Opsets &opsets;
  size_t place;
  const EnclosingGraph &enclosingGraph;
  bool foldable = true;
};

} // namespace modelc
