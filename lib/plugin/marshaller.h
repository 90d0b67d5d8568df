// Presents parts of a graph to a plug-in as the C structs of modelc/plugin.h, and maps the pointers
// that it hands back to the IR.
#pragma once

#include "ir/graph/graph.h"
#include "modelc/plugin.h"

namespace modelc {

/// Owns the structs that show() makes. Passing find() any other pointer is a model error.
class Marshaller {
public:
  const ModelcSize *show(const Expr &size);
  /// Null if it is undefined.
  const ModelcValue *show(const Value &value);
  const ModelcNode *show(const Node &composite);
  ModelcGraph show(const std::vector<Node> &composites, const Values &inputs,
                   const Values &outputs);

  const Expr &find(const ModelcSize *size) const;
  const Value &find(const ModelcValue *value) const;
  const Node &find(const ModelcNode *node) const;

  template <class T> auto findAll(const T *const *items, size_t count) const {
    std::vector<std::remove_cvref_t<decltype(find(*items))>> found;
    found.reserve(count);
    for (size_t i = 0; i < count; ++i)
      found.push_back(find(items ? items[i] : nullptr));
    return found;
  }

private:
  template <class T> T &keep(T object) {
    auto kept = std::make_shared<T>(std::move(object));
    storage.push_back(kept);
    return *kept;
  }
  template <class Item> auto showAll(const std::vector<Item> &items);
  ModelcAttribute show(const std::string &name, const Attribute &attribute);

  std::vector<std::shared_ptr<void>> storage;
  std::unordered_map<Value, ModelcValue *> shown;
  std::unordered_map<const ModelcSize *, Expr> sizes;
  std::unordered_map<const ModelcValue *, Value> values;
  std::unordered_map<const ModelcNode *, const Node *> nodes;
};

} // namespace modelc
