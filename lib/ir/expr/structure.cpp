#include "ir/expr/structure.h"

#include "ir/expr/expr_node.h"

#include <boost/hash2/xxhash.hpp>

#include <algorithm>

namespace modelc {
namespace {

enum class Tag : uint8_t { Undefined, Repeat, Size, Operation };

} // namespace

uint64_t Structure::digest() const {
  boost::hash2::xxhash_64 hash;
  hash.update(words.data(), words.size() * sizeof words[0]);
  for (const Expr &size : sizes)
    hash.update(&size.get()->sortKey, sizeof(uint64_t));
  return hash.result();
}

void StructureBuilder::add(std::string_view text) {
  add(static_cast<int64_t>(text.size()));
  result.words.insert(result.words.end(), text.begin(), text.end());
}

void StructureBuilder::add(const Expr &e) {
  if (!e.defined())
    return add(Tag::Undefined);
  if (!e.readsMemory() && !e.checksIndices()) {
    result.sizes.push_back(e);
    return add(Tag::Size);
  }
  const auto [entry, isNew] = expressionNumbers.try_emplace(e, expressionNumbers.size());
  if (!isNew)
    return addAll(Tag::Repeat, entry->second);
  addAll(Tag::Operation, e.op(), e.dtype(), int64_t{e.lanes()}, e.operands());
  if (e.op() == Op::Load)
    add(e.source());
  if (e.op() == Op::Checked) {
    if (!std::ranges::contains(messageList, e.name()))
      messageList.push_back(e.name());
    add(int64_t{std::ranges::find(messageList, e.name()) - messageList.begin()});
  }
}

void StructureBuilder::add(const Value &tensor) {
  const auto [entry, isNew] = tensorNumbers.try_emplace(tensor, tensorList.size());
  add(entry->second);
  if (!isNew)
    return;
  tensorList.push_back(tensor);
  addAll(tensor.dtype(), tensor.shape(), tensor.constant() != nullptr);
}

void StructureBuilder::add(const Store &store) {
  const auto &[buffer, offset, value, predicate] = store;
  addAll(buffer, offset, value, predicate);
}

} // namespace modelc
