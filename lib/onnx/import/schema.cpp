#include "onnx/import/schema.h"

#include "ir/tensor/onnx_types.h"
#include "onnx/file/protos.h"
#include "support/text.h"

#include <onnx/defs/schema.h>

#include <algorithm>

namespace modelc {
namespace {

using Parameter = onnx::OpSchema::FormalParameter;

/// In the order of Attribute's alternatives.
constexpr std::array attributeTypes{onnx::AttributeProto::INT,    onnx::AttributeProto::FLOAT,
                                    onnx::AttributeProto::STRING, onnx::AttributeProto::INTS,
                                    onnx::AttributeProto::FLOATS, onnx::AttributeProto::STRINGS,
                                    onnx::AttributeProto::TENSOR};

/// Whether one of the parameter's types, such as "optional(seq(tensor(float)))", starts like this.
bool accepts(const Parameter &parameter, const std::string &start) {
  return std::ranges::any_of(parameter.GetTypes(), [&](const std::string *allowed) {
    return allowed->starts_with(start) || allowed->starts_with("optional(" + start);
  });
}

/// A tensor of numbers or strings, as a node is given it.
struct Argument {
  std::string name;
  int onnxType;
  std::string_view typeName;
};

Argument argumentOf(const Operand &operand, const std::string &name) {
  if (isStrings(operand))
    return {name, onnxStringType, "string"};
  const Value tensor = tensorOf(operand);
  return {tensor.name(), toOnnxType(tensor.dtype()), toString(tensor.dtype())};
}

void checkCount(std::string_view what, int64_t count, int least, int most) {
  if (count < least)
    throw modelError("it has {} {}, but needs at least {}", count, what, least);
  if (count > most)
    throw modelError("it has {} {}, but can have at most {}", count, what, most);
}

onnx::TypeProto typeOf(const Value &value) {
  onnx::TypeProto type;
  if (!value.defined())
    return type;
  type.mutable_tensor_type()->set_elem_type(toOnnxType(value.dtype()));
  onnx::TensorShapeProto &shape = *type.mutable_tensor_type()->mutable_shape();
  for (const Expr &extent : value.shape()) {
    onnx::TensorShapeProto::Dimension &dimension = *shape.add_dim();
    if (extent.isConstant())
      dimension.set_dim_value(*extent.asInteger());
  }
  return type;
}

/// Picks the version of a function's body: the newest up to the model's opset, or else the oldest.
int closestVersion(const std::vector<int> &versions, int64_t opset) {
  const auto newer = std::ranges::upper_bound(versions, opset);
  return newer == versions.begin() ? *newer : *std::prev(newer);
}

} // namespace

std::optional<Schema> Schema::find(const std::string &opType, int64_t opset) {
  const std::string domain(domainOf(opType));
  if (opset < 1 || opset > latestOpsetOf(domain))
    return std::nullopt;
  const onnx::OpSchema *schema = onnx::OpSchemaRegistry::Schema(
      domain.empty() ? opType : opType.substr(domain.size() + 1), static_cast<int>(opset), domain);
  return schema ? std::optional(Schema(schema, opset)) : std::nullopt;
}

std::map<std::string, int> Schema::firstOpsets() {
  std::map<std::string, int> opsets;
  for (const onnx::OpSchema &version : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    const std::string &domain = version.domain();
    if (latestOpsetOf(domain) == 0)
      continue;
    const std::string name = domain.empty() ? version.Name() : domain + "." + version.Name();
    int &first = opsets.try_emplace(name, version.SinceVersion()).first->second;
    first = std::min(first, version.SinceVersion());
  }
  return opsets;
}

void Schema::check(const SourceNode &node, const Operands &inputs) const {
  checkCount("inputs", std::ssize(inputs), schema->min_input(), schema->max_input());
  checkCount("outputs", std::ssize(node.outputs), schema->min_output(), schema->max_output());
  checkInputs(node, inputs);
  checkAttributes(node);
}

void Schema::checkInputs(const SourceNode &node, const Operands &inputs) const {
  std::map<std::string, Argument> firstOfType;
  for (size_t i = 0; i < inputs.size(); ++i) {
    // A variadic parameter comes last, and takes all the remaining inputs.
    const Parameter &parameter = schema->inputs()[std::min(i, schema->inputs().size() - 1)];
    if (isSequence(inputs[i])) {
      if (!accepts(parameter, "seq("))
        throw modelError("the input {} cannot be a sequence", parameter.GetName());
      continue;
    }
    if (!isPresent(inputs[i])) {
      const bool isEmptyOptional = !node.inputs[i].empty() && accepts(parameter, "optional(");
      if (parameter.GetOption() != onnx::OpSchema::Optional && !isEmptyOptional)
        throw modelError("the input {} is missing", parameter.GetName());
      continue;
    }
    const Argument input = argumentOf(inputs[i], node.inputs[i]);
    if (!accepts(parameter, fmt::format("tensor({})", onnxTypeName(input.onnxType))))
      throw modelError("the input {} cannot be {} at opset {}", parameter.GetName(), input.typeName,
                       opset);
    const Argument &first = firstOfType.try_emplace(parameter.GetTypeStr(), input).first->second;
    if (first.onnxType != input.onnxType && parameter.GetIsHomogeneous())
      throw modelError("'{}' and '{}' must have the same type, but are {} and {}",
                       printable(first.name), printable(input.name), first.typeName,
                       input.typeName);
  }
}

void Schema::checkAttributes(const SourceNode &node) const {
  for (const auto &[name, value] : node.attributes) {
    if (name.starts_with("__")) // ONNX sets these names aside for tools.
      continue;
    const auto declared = schema->attributes().find(name);
    if (declared == schema->attributes().end())
      throw modelError("there is no attribute '{}' at opset {}", printable(name), opset);
    const auto type = declared->second.type;
    const bool isSparse = type == onnx::AttributeProto::SPARSE_TENSOR; // Made dense when read.
    if (attributeTypes[value.index()] != (isSparse ? onnx::AttributeProto::TENSOR : type))
      throw modelError("the attribute '{}' must be of type {}", name,
                       onnx::AttributeProto::AttributeType_Name(type));
  }
  for (const auto &[name, declared] : schema->attributes())
    if (declared.required && !node.attributes.contains(name) && !node.subgraphs.contains(name))
      throw modelError("the attribute '{}' is missing", name);
}

bool Schema::isFunction() const {
  return schema->HasFunction() || !schema->context_dependent_function_opset_versions().empty();
}

SourceGraph Schema::functionBody(const SourceNode &node, const Values &inputs) const {
  onnx::FunctionProto proto;
  if (schema->HasFunction()) {
    proto = *schema->GetFunction(closestVersion(schema->function_opset_versions(), opset));
  } else {
    std::vector<onnx::TypeProto> types(inputs.size());
    std::ranges::transform(inputs, types.begin(), typeOf);
    const onnx::NodeProto call = toProto(node);
    const int version = closestVersion(schema->context_dependent_function_opset_versions(), opset);
    if (!schema->BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types),
                                               proto, version))
      throw modelError("ONNX does not define it for these inputs and attributes");
  }

  SourceGraph body = fromProto(proto);
  body.opsets.versions.try_emplace("", opset);
  for (const auto &[name, declared] : schema->attributes())
    if (declared.default_value.has_type())
      body.defaults.emplace(name, fromProto(declared.default_value).value());
  return body;
}

} // namespace modelc
