// Compares pieces of IR up to the identity of their tensors and the wording of their checks.
#pragma once

#include "ir/expr/store.h"

#include <unordered_map>

namespace modelc {

/// Equal for two pieces of IR that do the same to different tensors of the same types and shapes.
class Structure {
public:
  bool operator==(const Structure &) const = default;
  /// The same in every compilation, so it can name a kernel in a file.
  uint64_t digest() const;

private:
  friend class StructureBuilder;

  std::vector<int64_t> words;
  /// The subexpressions that mention no tensor. They are interned, so they need no walk.
  Exprs sizes;
};

/// Is shown each field of a piece of IR in turn. Tensors and messages count only by the order in
/// which they first appear.
class StructureBuilder {
public:
  void add(int64_t number) { result.words.push_back(number); }
  void add(std::string_view text);
  void add(const Expr &e);
  void add(const Value &tensor);
  void add(const Store &store);
  template <class T>
    requires std::is_enum_v<T> || std::same_as<T, bool>
  void add(T flag) {
    add(static_cast<int64_t>(flag));
  }
  template <class T> void add(const std::vector<T> &list) {
    add(static_cast<int64_t>(list.size()));
    for (const T &item : list)
      add(item);
  }
  template <class... Fields> void addAll(const Fields &...fields) { (add(fields), ...); }

  const Structure &structure() const { return result; }
  /// In order of first appearance.
  const Values &tensors() const { return tensorList; }
  const std::vector<std::string> &messages() const { return messageList; }

private:
  Structure result;
  Values tensorList;
  std::vector<std::string> messageList;
  std::unordered_map<Value, int64_t> tensorNumbers;
  std::unordered_map<Expr, int64_t> expressionNumbers;
};

} // namespace modelc

template <> struct std::hash<modelc::Structure> {
  size_t operator()(const modelc::Structure &structure) const { return structure.digest(); }
};
