#include "ir/expr/expr_node.h"

#include "support/flat_hash.h"

#include <mutex>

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

/// A node in the pool, which it leaves when its last reference goes.
struct Pooled : ExprNode, std::enable_shared_from_this<Pooled> {
  Pooled(ExprNode node, uint64_t hash) : ExprNode(std::move(node)), hash(hash) {}
  Pooled(const Pooled &) = delete;
  Pooled &operator=(const Pooled &) = delete;
  ~Pooled();

  uint64_t hash;
};

/// The live expressions. Shared by the whole process, but no caller can observe its state.
class Pool {
public:
  /// Never destroyed, since expressions in static storage may outlive it.
  static Pool &instance() {
    static Pool &pool = *new Pool;
    return pool;
  }

  std::shared_ptr<const ExprNode> find(ExprNode &&node) {
    const uint64_t hash = hashOf(node);
    const std::scoped_lock lock(mutex);
    if (const auto found = entries.find({&node, hash}); found != entries.end()) {
      if (auto existing = static_cast<const Pooled *>(found->node)->weak_from_this().lock())
        return existing;
      entries.erase(found); // Another thread is destroying it.
    }
    auto fresh = std::make_shared<const Pooled>(std::move(node), hash);
    entries.insert({fresh.get(), hash});
    return fresh;
  }

  void forget(const Pooled &dead) {
    const std::scoped_lock lock(mutex);
    const auto found = entries.find({&dead, dead.hash});
    if (found != entries.end() && found->node == &dead)
      entries.erase(found);
  }

private:
  struct Entry {
    const ExprNode *node;
    uint64_t hash;

    bool operator==(const Entry &other) const {
      return node == other.node || (hash == other.hash && sameFields(*node, *other.node));
    }
  };
  struct EntryHash {
    size_t operator()(const Entry &entry) const { return entry.hash; }
  };

  std::mutex mutex;
  FlatSet<Entry, EntryHash> entries;
};

Pooled::~Pooled() { Pool::instance().forget(*this); }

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
  return Expr(Pool::instance().find(std::move(node)));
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
