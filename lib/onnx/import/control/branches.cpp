#include "onnx/import/control/branches.h"

#include "onnx/import/control/choices.h"
#include "onnx/import/control/encoding.h"

#include <algorithm>
#include <expected>
#include <ranges>

namespace modelc {
namespace {

/// Copying a constant of fewer elements in each run costs next to nothing.
constexpr int64_t smallestTable = 1024;

std::expected<ImportedSection, OperandMismatch> tryImport(const Side &side,
                                                          const Expr &condition) try {
  return side.import(condition);
} catch (const OperandMismatch &mismatch) {
  return std::unexpected(mismatch);
}

void addRemarks(Section &section, const std::vector<Remark> &remarks) {
  for (const Remark &remark : remarks)
    if (std::ranges::none_of(section.remarks, [&](const Remark &earlier) {
          return earlier.node.name == remark.node.name && earlier.text == remark.text;
        }))
      section.remarks.push_back(remark);
}

/// Makes the section part of the section around the node.
Operands adopt(OpContext &op, ImportedSection section) {
  const EnclosingGraph &enclosing = op.enclosing();
  std::ranges::move(std::exchange(section.requirements, {}),
                    std::back_inserter(enclosing.section.requirements));
  // Hoisting the section's nodes lets passes and back ends see each operator. That is only safe if
  // this node has built nothing yet, since the section may use what it has measured.
  if (op.nodesSoFar().empty())
    std::ranges::move(std::exchange(section.nodes, {}), std::back_inserter(enclosing.nodes));
  return addSection(op, std::move(section));
}

std::optional<Exprs> knownOutside(const Operand &result, const InnerSymbols &inner) {
  const Value tensor = tensorOf(result);
  const std::optional<Exprs> elements = tensor.defined() ? knownElements(tensor) : std::nullopt;
  return elements && !inner.occurIn(*elements) ? elements : std::nullopt;
}

/// Merges two results whose elements are known, and keeps them known. If their shapes differ, as
/// those of tensors of different ranks do, the result is a Choice.
Operand eitherKnown(OpContext &op, const Branches &branches, const Value &a, Exprs aElements,
                    const Value &b, const Exprs &bElements) {
  if (a.shape() != b.shape())
    return oneOf({{branches.condition, op.fromElements(a.dtype(), a.shape(), aElements)},
                  {!branches.condition, op.fromElements(b.dtype(), b.shape(), bElements)}},
                 branches.cause);
  for (auto [element, other] : std::views::zip(aElements, bElements))
    element = select(branches.condition, element, other);
  return op.fromElements(a.dtype(), a.shape(), aElements);
}

/// Whether two results are constants that a branch can choose between without copying either.
bool areTables(const Value &a, const Value &b) {
  const auto isTable = [](const Value &x) {
    return x.defined() && x.constant() && x.constant()->size() >= smallestTable;
  };
  return isTable(a) && isTable(b) && a.dtype() == b.dtype() && a.rank() == b.rank();
}

/// A view of one or the other, as of Phi-3's rotary angles for short and for long contexts.
Value eitherTable(OpContext &op, const Expr &condition, const Value &a, const Value &b) {
  Tensor joined(a.dtype(), {a.constant()->size() + b.constant()->size()});
  const auto rest = std::ranges::copy(a.constant()->bytes(), joined.mutableBytes().begin()).out;
  std::ranges::copy(b.constant()->bytes(), rest);
  const Value both(a.name(), joined);
  Shape shape;
  for (const auto &[first, second] : std::views::zip(a.shape(), b.shape()))
    shape.push_back(select(condition, first, second));
  return op.map(shape, [&](const Indices &at) {
    return both({select(condition, 0, a.size()) + flatten(at, shape)});
  });
}

Operands runEither(OpContext &op, const Branches &branches, ImportedSection then,
                   ImportedSection otherwise) {
  const InnerSymbols inThen(then.nodes), inOtherwise(otherwise.nodes);
  std::vector<Encoding> encodings(then.results.size());
  std::map<size_t, Operand> known;
  for (size_t i = 0; i < encodings.size(); ++i) {
    Operand &a = then.results[i], &b = otherwise.results.at(i);
    const auto aElements = knownOutside(a, inThen), bElements = knownOutside(b, inOtherwise);
    if (branches.keepsKnownElements && aElements && bElements) {
      known[i] = eitherKnown(op, branches, tensorOf(a), *aElements, tensorOf(b), *bElements);
      a = b = Value();
    } else if (areTables(tensorOf(a), tensorOf(b))) {
      known[i] = eitherTable(op, branches.condition, tensorOf(a), tensorOf(b));
      a = b = Value();
    }
    encodings[i].include(a, inThen);
    encodings[i].include(b, inOtherwise);
  }
  const auto build = [&](ImportedSection &side) {
    return encodeAll(op, encodings, addSection(op, std::move(side)));
  };
  const Values tensors =
      op.branch(branches.condition, [&] { return build(then); }, [&] { return build(otherwise); });
  Operands results = decodeAll(encodings, tensors, branches.cause);
  for (const auto &[i, result] : known)
    results[i] = result;
  return results;
}

} // namespace

Operands addSection(OpContext &op, ImportedSection section) {
  for (Requirement &requirement : section.requirements)
    op.add(std::move(requirement));
  for (Node &node : section.nodes)
    op.add(std::move(node));
  addRemarks(op.enclosing().section, section.remarks);
  return std::move(section.results);
}

void refuseUnless(OpContext &op, const Expr &condition, const std::string &message) {
  op.require(condition, "it {}", message);
  Section &section = op.enclosing().section;
  section.assumptions.add(condition);
  addRemarks(section, {{{op.source().name, op.source().opType, op.position()}, message}});
}

Operands importBranches(OpContext &op, const Branches &branches) {
  const Expr &condition = branches.condition;
  auto then = tryImport(branches.then, condition);
  auto otherwise = tryImport(branches.otherwise, !condition);
  if (then && otherwise)
    return runEither(op, branches, std::move(*then), std::move(*otherwise));
  if (!then && !otherwise)
    throw OperandMismatch(then.error());

  const Side &good = then ? branches.then : branches.otherwise;
  const Side &bad = then ? branches.otherwise : branches.then;
  refuseUnless(op, then ? condition : !condition,
               fmt::format("cannot run if {} ({}); give inputs for which {}", bad.situation,
                           (then ? otherwise : then).error().what(), good.situation));
  return adopt(op, std::move(then ? *then : *otherwise));
}

} // namespace modelc
