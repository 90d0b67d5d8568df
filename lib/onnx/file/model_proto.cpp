#include "ir/expr/shape.h"
#include "ir/tensor/onnx_types.h"
#include "onnx/file/limits.h"
#include "onnx/file/protos.h"
#include "support/overloaded.h"
#include "support/text.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace modelc {
namespace {

template <class T> using Repeated = google::protobuf::RepeatedPtrField<T>;

template <class T, class Field> std::vector<T> listOf(const Field &field) {
  return {field.begin(), field.end()};
}

bool isDefaultDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualifiedName(const std::string &domain, const std::string &name,
                          const std::string &overload) {
  return (isDefaultDomain(domain) ? name : domain + "." + name) +
         (overload.empty() ? "" : ":" + overload);
}

/// A domain that `imports` lacks keeps its version in `opsets`.
Opsets withImports(Opsets opsets, const Repeated<onnx::OperatorSetIdProto> &imports) {
  // In reverse, so that the first mention of a domain counts.
  for (const onnx::OperatorSetIdProto &imported : imports | std::views::reverse)
    opsets.versions[isDefaultDomain(imported.domain()) ? "" : imported.domain()] =
        imported.version();
  if (const int64_t opset = opsets.of("");
      opsets.versions.contains("") && (opset < 1 || opset > latestOpset))
    throw modelError("opset {} is unsupported: modelc knows opsets 1 to {}", opset, latestOpset)
        .withNote("export the model for one of those");
  return opsets;
}

bool areIdentical(const Tensor &a, const Tensor &b) {
  return a.dtype() == b.dtype() && a.extents() == b.extents() &&
         std::ranges::equal(a.bytes(), b.bytes());
}

DeclaredExtent declaredExtent(const onnx::TensorShapeProto::Dimension &dimension) {
  if (dimension.has_dim_value() && dimension.dim_value() >= 0)
    return dimension.dim_value();
  // Converters write these for "unknown"; two such axes need not be equal.
  const std::string &name = dimension.dim_param();
  return name == "?" || name == "None" || name == "-1" ? "" : name;
}

std::optional<std::vector<DeclaredExtent>> declaredShape(const onnx::TypeProto::Tensor &type) {
  if (!type.has_shape())
    return std::nullopt;
  checkRank(type.shape().dim_size());
  return type.shape().dim() | std::views::transform(declaredExtent) |
         std::ranges::to<std::vector>();
}

void declareOutput(SourceGraph &graph, const onnx::ValueInfoProto &proto) {
  graph.outputs.push_back(proto.name());
  if (const onnx::TypeProto::Tensor &type = proto.type().tensor_type(); type.has_shape())
    graph.outputShapes.emplace(proto.name(), type.shape().dim() |
                                                 std::views::transform(declaredExtent) |
                                                 std::ranges::to<std::vector>());
}

ModelInfo infoOf(const onnx::ModelProto &proto) {
  ModelInfo info{.producerName = proto.producer_name(),
                 .producerVersion = proto.producer_version(),
                 .graphName = proto.graph().name(),
                 .domain = proto.domain(),
                 .description = proto.doc_string(),
                 .graphDescription = proto.graph().doc_string()};
  if (proto.has_model_version())
    info.version = proto.model_version();
  for (const onnx::StringStringEntryProto &entry : proto.metadata_props())
    info.metadata[entry.key()] = entry.value();
  return info;
}

/// Converts the parts of a model, and sets aside those whose types modelc lacks.
class Converter {
public:
  explicit Converter(TensorStorage storage = {}) : storage(std::move(storage)) {}

  SourceModel model(onnx::ModelProto &proto) {
    const onnx::GraphProto &graph = proto.graph();
    SourceModel model{.info = infoOf(proto)};
    if (proto.ir_version() < 3) // Opsets arrived with version 3 of the format.
      model.graph.opsets.versions[""] = 1;
    model.graph.opsets = withImports(model.graph.opsets, proto.opset_import());
    for (onnx::NodeProto &given : *proto.mutable_graph()->mutable_node()) {
      Attributes lists = takeLists(given);
      model.graph.nodes.push_back(node(given, model.graph.nodes.size()));
      model.graph.nodes.back().attributes.merge(lists);
    }
    addInitializers(model, graph);
    std::set<std::string> listed; // The copy of an initializer may be listed as an input too.
    for (const onnx::ValueInfoProto &input : graph.input())
      if (!model.initializers.contains(input.name()) || listed.insert(input.name()).second)
        addInput(model, input);
    for (const onnx::ValueInfoProto &output : graph.output())
      addOutput(model, output);
    for (const onnx::FunctionProto &local : proto.functions())
      model.functions[qualifiedName(local.domain(), local.name(), local.overload())] =
          function(local, model.graph.opsets);
    model.unsupported = std::move(unsupported);
    return model;
  }

  SourceGraph function(const onnx::FunctionProto &proto, const Opsets &modelOpsets) {
    SourceGraph function{.inputs = listOf<std::string>(proto.input()),
                         .outputs = listOf<std::string>(proto.output()),
                         .nodes = nodes(proto.node()),
                         .opsets = withImports(modelOpsets, proto.opset_import())};
    for (const onnx::AttributeProto &given : proto.attribute_proto())
      if (auto value = attribute(given, fmt::format("function '{}'", printable(proto.name()))))
        function.defaults.emplace(given.name(), std::move(*value));
    return function;
  }

  std::optional<Attribute> attribute(const onnx::AttributeProto &proto, const std::string &place) {
    switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return proto.i();
    case onnx::AttributeProto::FLOAT:
      return double{proto.f()};
    case onnx::AttributeProto::STRING:
      return proto.s();
    case onnx::AttributeProto::INTS:
      return listOf<int64_t>(proto.ints());
    case onnx::AttributeProto::FLOATS:
      return listOf<double>(proto.floats());
    case onnx::AttributeProto::STRINGS:
      return listOf<std::string>(proto.strings());
    case onnx::AttributeProto::TENSOR:
      return tensor(proto.t(), proto.t().data_type(), place);
    case onnx::AttributeProto::SPARSE_TENSOR:
      return tensor(proto.sparse_tensor(), proto.sparse_tensor().values().data_type(), place);
    case onnx::AttributeProto::UNDEFINED:
      throw modelError("{}: the attribute '{}' has no type", place, printable(proto.name()));
    default: // Graphs are kept apart, and no importer reads the other kinds.
      return std::nullopt;
    }
  }

  Unsupported unsupported;

private:
  bool supports(int64_t onnxType, const std::string &place) {
    const bool isKnown = findDType(onnxType) || onnxType == onnxStringType;
    if (!isKnown)
      unsupported.add("element type " + onnxTypeName(onnxType), place,
                      "tensors hold booleans, integers, real floats or strings");
    return isKnown;
  }

  template <class Proto>
  std::optional<Tensor> tensor(const Proto &proto, int64_t onnxType, const std::string &place) {
    try {
      return supports(onnxType, place) ? std::optional(fromProto(proto, storage)) : std::nullopt;
    } catch (const Error &error) {
      throw error.within(place);
    }
  }

  template <class Proto>
  void addInitializer(SourceModel &model, const std::string &name, const Proto &proto,
                      int64_t onnxType) {
    const std::string place = fmt::format("initializer '{}'", printable(name));
    const std::optional<Tensor> value = tensor(proto, onnxType, place);
    if (!value)
      return;
    // Tools that merge graphs leave copies behind, which do no harm.
    if (const auto [first, isNew] = model.initializers.emplace(name, *value);
        !isNew && !areIdentical(first->second, *value))
      throw modelError("{} is defined twice, with different contents", place)
          .withNote("remove or rename one of the two");
  }

  void addInitializers(SourceModel &model, const onnx::GraphProto &graph) {
    for (const onnx::TensorProto &dense : graph.initializer())
      addInitializer(model, dense.name(), dense, dense.data_type());
    for (const onnx::SparseTensorProto &sparse : graph.sparse_initializer())
      addInitializer(model, sparse.values().name(), sparse, sparse.values().data_type());
  }

  void addInput(SourceModel &model, const onnx::ValueInfoProto &proto) {
    const std::string place = fmt::format("input '{}'", printable(proto.name()));
    if (!proto.type().has_tensor_type())
      return unsupported.add("kind of input", place, "every input must be a dense tensor");
    const onnx::TypeProto::Tensor &type = proto.type().tensor_type();
    if (!supports(type.elem_type(), place))
      return;
    try {
      const bool isString = type.elem_type() == onnxStringType;
      model.inputs.emplace_back(proto.name(), isString ? DType::UInt8 : toDType(type.elem_type()),
                                declaredShape(type), isString);
    } catch (const Error &error) {
      throw error.within(place);
    }
  }

  void addOutput(SourceModel &model, const onnx::ValueInfoProto &proto) {
    const onnx::TypeProto &type = proto.type();
    if (type.has_map_type() || type.sequence_type().elem_type().has_map_type())
      model.outputsOfMaps.insert(proto.name());
    else if (type.value_case() != onnx::TypeProto::VALUE_NOT_SET && !type.has_tensor_type())
      unsupported.add(
          "kind of output", fmt::format("output '{}'", printable(proto.name())),
          "it is a sequence, an optional or sparse, and every output must be a dense tensor");
    declareOutput(model.graph, proto);
  }

  SourceGraph subgraph(const onnx::GraphProto &proto) {
    SourceModel parts;
    addInitializers(parts, proto);
    SourceGraph graph{.nodes = nodes(proto.node())};
    for (const auto &[name, tensor] : parts.initializers)
      graph.nodes.push_back({name, "Constant", {}, {name}, {{"value", tensor}}});
    for (const onnx::ValueInfoProto &input : proto.input()) {
      if (parts.initializers.contains(input.name()))
        continue;
      graph.inputs.push_back(input.name());
      if (auto shape = declaredShape(input.type().tensor_type()))
        graph.inputShapes.emplace(input.name(), std::move(*shape));
    }
    for (const onnx::ValueInfoProto &output : proto.output())
      declareOutput(graph, output);
    return graph;
  }

  Attributes takeLists(onnx::NodeProto &proto) {
    Attributes lists;
    for (int i = proto.attribute_size() - 1; i >= 0; --i) {
      const onnx::AttributeProto &given = proto.attribute(i);
      const auto type = given.type();
      if (!given.ref_attr_name().empty() ||
          (type != onnx::AttributeProto::INTS && type != onnx::AttributeProto::FLOATS &&
           type != onnx::AttributeProto::STRINGS))
        continue;
      lists.insert_or_assign(given.name(), attribute(given, "").value());
      proto.mutable_attribute()->DeleteSubrange(i, 1);
    }
    return lists;
  }

  SourceNode node(const onnx::NodeProto &proto, size_t position) {
    SourceNode node{.name = proto.name(),
                    .opType = qualifiedName(proto.domain(), proto.op_type(), proto.overload()),
                    .inputs = listOf<std::string>(proto.input()),
                    .outputs = listOf<std::string>(proto.output()),
                    .domain = isDefaultDomain(proto.domain()) ? "" : proto.domain()};
    if (node.name.empty())
      node.name = fmt::format("{}_{}", proto.op_type(), position);
    for (const onnx::AttributeProto &given : proto.attribute()) {
      if (!given.ref_attr_name().empty())
        node.forwardedAttributes.emplace(given.name(), given.ref_attr_name());
      else if (given.type() == onnx::AttributeProto::GRAPH)
        node.subgraphs.emplace(given.name(), std::make_shared<SourceGraph>(subgraph(given.g())));
      else if (auto value = attribute(given, describe(node)))
        node.attributes.emplace(given.name(), std::move(*value));
    }
    node.reads = node.inputs;
    for (const auto &[name, graph] : node.subgraphs)
      node.reads = concat(std::move(node.reads), outerNames(*graph));
    return node;
  }

  std::vector<SourceNode> nodes(const Repeated<onnx::NodeProto> &protos) {
    std::vector<SourceNode> nodes;
    for (const onnx::NodeProto &proto : protos)
      nodes.push_back(node(proto, nodes.size()));
    return nodes;
  }

  TensorStorage storage;
};

void setValue(onnx::AttributeProto &proto, const Attribute &value) {
  const auto set = Overloaded{[&](int64_t integer) {
                                proto.set_i(integer);
                                return onnx::AttributeProto::INT;
                              },
                              [&](double real) {
                                proto.set_f(static_cast<float>(real));
                                return onnx::AttributeProto::FLOAT;
                              },
                              [&](const std::string &text) {
                                proto.set_s(text);
                                return onnx::AttributeProto::STRING;
                              },
                              [&](const std::vector<int64_t> &list) {
                                proto.mutable_ints()->Assign(list.begin(), list.end());
                                return onnx::AttributeProto::INTS;
                              },
                              [&](const std::vector<double> &list) {
                                proto.mutable_floats()->Assign(list.begin(), list.end());
                                return onnx::AttributeProto::FLOATS;
                              },
                              [&](const std::vector<std::string> &list) {
                                proto.mutable_strings()->Assign(list.begin(), list.end());
                                return onnx::AttributeProto::STRINGS;
                              },
                              [&](const Tensor &tensor) {
                                *proto.mutable_t() = toProto(tensor);
                                return onnx::AttributeProto::TENSOR;
                              }};
  proto.set_type(std::visit(set, value));
}

} // namespace

SourceModel fromProto(onnx::ModelProto &proto, const TensorStorage &storage) {
  return Converter(storage).model(proto);
}

SourceGraph fromProto(const onnx::FunctionProto &proto) {
  Converter converter;
  SourceGraph function = converter.function(proto, {});
  converter.unsupported.report();
  return function;
}

std::optional<Attribute> fromProto(const onnx::AttributeProto &proto) {
  return Converter().attribute(proto, "a schema");
}

onnx::NodeProto toProto(const SourceNode &node) {
  onnx::NodeProto proto;
  proto.set_name(node.name);
  proto.set_op_type(node.opType);
  proto.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
  proto.mutable_output()->Assign(node.outputs.begin(), node.outputs.end());
  for (const auto &[name, value] : node.attributes) {
    onnx::AttributeProto &attribute = *proto.add_attribute();
    attribute.set_name(name);
    setValue(attribute, value);
  }
  return proto;
}

} // namespace modelc
