#include "ir/expr/expr_node.h"

#include <mutex>
#include <unordered_map>

namespace modelc {
namespace {

uint64_t mix(uint64_t seed, uint64_t value) {
  const uint64_t product = (seed ^ value) * 0x9e3779b97f4a7c15;
  return product ^ (product >> 29);
}

uint64_t sortKeyOf(const ExprNode &node) {
  uint64_t key = mix(mix(1, std::to_underlying(node.op)), std::to_underlying(node.dtype));
  key = mix(mix(key, node.lanes), node.scalar.integer());
  if (node.op != Op::Checked)
    for (const char c : node.name)
      key = mix(key, c);
  for (const Expr &operand : node.operands)
    key = mix(key, operand.get()->sortKey);
  return node.extent.defined() ? mix(key, node.extent.get()->sortKey) : key;
}

uint64_t hashOf(const ExprNode &node) {
  uint64_t hash = mix(node.sortKey, std::hash<Value>()(node.source));
  for (const Expr &operand : node.operands)
    hash = mix(hash, std::hash<Expr>()(operand));
  return hash;
}

bool sameFields(const ExprNode &a, const ExprNode &b) {
  const auto fields = [](const ExprNode &n) {
    return std::tie(n.op, n.dtype, n.lanes, n.operands, n.scalar, n.name, n.extent, n.source,
                    n.bounds.min, n.bounds.max, n.typical);
  };
  return fields(a) == fields(b);
}

/// The live expressions. Shared by the whole process, but no caller can observe its state.
class Pool {
public:
  std::shared_ptr<const ExprNode> find(ExprNode node) {
    const uint64_t hash = hashOf(node);
    const std::scoped_lock lock(mutex);
    for (auto [entry, end] = entries.equal_range(hash); entry != end; ++entry)
      if (sameFields(*entry->second.node, node))
        if (auto existing = entry->second.owner.lock())
          return existing;

    std::shared_ptr<const ExprNode> fresh(new ExprNode(std::move(node)),
                                          [this, hash](const ExprNode *dead) {
                                            forget(hash, dead);
                                            delete dead;
                                          });
    entries.emplace(hash, Entry{fresh.get(), fresh});
    return fresh;
  }

private:
  void forget(uint64_t hash, const ExprNode *dead) {
    const std::scoped_lock lock(mutex);
    auto entry = entries.equal_range(hash).first;
    while (entry->second.node != dead)
      ++entry;
    entries.erase(entry);
  }

  struct Entry {
    const ExprNode *node;
    std::weak_ptr<const ExprNode> owner;
  };
  std::mutex mutex;
  std::unordered_multimap<uint64_t, Entry> entries;
};

} // namespace

Expr intern(ExprNode node) {
  node.sortKey = sortKeyOf(node);
  if (node.op == Op::Variable)
    node.variableBits = uint64_t{1} << (node.sortKey % bitsForVariables);
  if (node.op == Op::Symbol)
    node.variableBits = uint64_t{1} << (63 - (node.sortKey % (64 - bitsForVariables)));
  node.readsMemory = node.op == Op::Load;
  node.checksIndices = node.op == Op::Checked;
  node.isMeasured = node.op == Op::Symbol && node.source.defined();
  for (const Expr &operand : node.operands) {
    node.variableBits |= operand.get()->variableBits;
    node.readsMemory |= operand.readsMemory();
    node.checksIndices |= operand.checksIndices();
    node.isMeasured |= operand.isMeasured();
  }
  if (node.dtype == DType::Index)
    node.bounds = deriveBounds(node);

  // Never destroyed, since expressions in static storage may outlive it.
  static Pool &pool = *new Pool;
  return Expr(pool.find(std::move(node)));
}

Expr internOp(Op op, Exprs operands) {
  const DType type = isComparison(op) ? DType::Bool : operands.back().dtype();
  const int lanes = operands.back().lanes();
  return intern({.op = op, .dtype = type, .lanes = lanes, .operands = std::move(operands)});
}

Op Expr::op() const { return node->op; }
DType Expr::dtype() const { return node->dtype; }
int Expr::lanes() const { return node->lanes; }
const Exprs &Expr::operands() const { return node->operands; }
Scalar Expr::scalar() const { return node->scalar; }
const std::string &Expr::name() const { return node->name; }
const Expr &Expr::extent() const { return node->extent; }
const Value &Expr::source() const { return node->source; }
Interval Expr::bounds() const { return node->bounds; }
bool Expr::readsMemory() const { return node->readsMemory; }
bool Expr::checksIndices() const { return node->checksIndices; }

bool Expr::isMeasured() const { return node->isMeasured; }

std::optional<int64_t> Expr::asInteger() const {
  if (!isConstant() || isFloat(dtype()))
    return std::nullopt;
  return scalar().integer();
}

} // namespace modelc
