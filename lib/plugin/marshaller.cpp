#include "plugin/marshaller.h"

#include "ir/tensor/onnx_types.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace modelc {
namespace {

template <class Table> const auto &lookUp(const Table &table, auto *pointer, const char *what) {
  const auto found = table.find(pointer);
  if (found == table.end())
    throw modelError("a {} is null, or is not from this call", what);
  return found->second;
}

} // namespace

template <class Item> auto Marshaller::showAll(const std::vector<Item> &items) {
  std::vector<decltype(show(items[0]))> pointers;
  pointers.reserve(items.size());
  for (const Item &item : items)
    pointers.push_back(show(item));
  return keep(std::move(pointers)).data();
}

const ModelcSize *Marshaller::show(const Expr &size) {
  return sizes.emplace(reinterpret_cast<const ModelcSize *>(size.get()), size).first->first;
}

const ModelcValue *Marshaller::show(const Value &value) {
  if (!value.defined())
    return nullptr;
  ModelcValue *&view = shown[value];
  if (view)
    return view;
  Extents extents;
  for (const Expr &extent : value.shape())
    extents.push_back(extent.asInteger().value_or(-1));
  const Tensor *constant = value.constant();
  view = &keep(ModelcValue{.name = keep(value.name()).c_str(),
                           .type = toOnnxType(value.dtype()),
                           .rank = value.rank(),
                           .shape = keep(std::move(extents)).data(),
                           .extents = showAll(value.shape()),
                           .data = constant ? keep(constant->aligned()).bytes().data() : nullptr});
  values.emplace(view, value);
  return view;
}

ModelcAttribute Marshaller::show(const std::string &name, const Attribute &attribute) {
  ModelcAttribute view{.name = name.c_str(), .count = 1};
  const Overloaded pointTo{[&](const int64_t *ints) { view.ints = ints; },
                           [&](const double *floats) { view.floats = floats; },
                           [&](const std::string *strings) {
                             std::vector<const char *> texts(view.count);
                             for (size_t i = 0; i < view.count; ++i)
                               texts[i] = strings[i].c_str();
                             view.strings = keep(std::move(texts)).data();
                           },
                           [&](const Tensor *tensor) { view.tensor = show(Value(name, *tensor)); }};
  std::visit(Overloaded{[&]<class T>(const std::vector<T> &list) {
                          view.count = list.size();
                          view.is_list = 1;
                          pointTo(list.data());
                        },
                        [&](const auto &single) { pointTo(&single); }},
             attribute);
  return view;
}

const ModelcNode *Marshaller::show(const Node &node) {
  const Composite &composite = *node.as<Composite>();
  std::vector<ModelcAttribute> attributes;
  for (const auto &[name, attribute] : composite.attributes)
    attributes.push_back(show(name, attribute));
  const ModelcNode *view = &keep(ModelcNode{.name = mainOrigin(node).name.c_str(),
                                            .op_type = keep(publicName(node)).c_str(),
                                            .opset = composite.opset,
                                            .inputs = showAll(node.inputs),
                                            .input_count = node.inputs.size(),
                                            .outputs = showAll(node.outputs),
                                            .output_count = node.outputs.size(),
                                            .attributes = keep(std::move(attributes)).data(),
                                            .attribute_count = composite.attributes.size()});
  nodes.emplace(view, &node);
  for (const Value &output : node.outputs)
    if (output.defined())
      shown.at(output)->producer = view;
  return view;
}

ModelcGraph Marshaller::show(const std::vector<Node> &composites, const Values &inputs,
                             const Values &outputs) {
  const ModelcGraph graph{showAll(composites), composites.size(), showAll(inputs),
                          inputs.size(),       showAll(outputs),  outputs.size()};
  const auto countUses = [&](const Values &used) {
    for (const Value &value : used)
      if (const auto view = shown.find(value); view != shown.end())
        ++view->second->use_count;
  };
  for (const Node &node : composites)
    countUses(valuesRead(node));
  countUses(outputs);
  return graph;
}

const Expr &Marshaller::find(const ModelcSize *size) const { return lookUp(sizes, size, "size"); }
const Value &Marshaller::find(const ModelcValue *value) const {
  return lookUp(values, value, "value");
}
const Node &Marshaller::find(const ModelcNode *node) const { return *lookUp(nodes, node, "node"); }

} // namespace modelc
