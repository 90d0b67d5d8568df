#include "onnx/import/signature.h"

#include "support/text.h"

#include <onnx/defs/schema.h>

#include <ranges>

namespace modelc {
namespace {

using onnx::OpSchema;

/// "name?: word word".
struct Entry {
  std::string name;
  OpSchema::FormalParameterOption option;
  std::vector<std::string> words;
};

Entry parseEntry(const std::string &text) {
  std::vector<std::string> words = split(text, ' ');
  std::erase(words, "");
  const std::string &head = words.front();
  const auto option = head.contains('?')     ? OpSchema::Optional
                      : head.contains("...") ? OpSchema::Variadic
                                             : OpSchema::Single;
  return {head.substr(0, head.find_first_of("?.:")), option, {words.begin() + 1, words.end()}};
}

std::vector<Entry> parseList(std::string_view text) {
  return split(text, ',') | std::views::transform(parseEntry) | std::ranges::to<std::vector>();
}

std::string tensorTypeOf(const std::string &element) { return "tensor(" + element + ")"; }

onnx::AttributeProto::AttributeType attributeType(const std::string &word) {
  using Proto = onnx::AttributeProto;
  static const std::map<std::string, Proto::AttributeType> types{
      {"int", Proto::INT},   {"float", Proto::FLOAT},   {"string", Proto::STRING},
      {"ints", Proto::INTS}, {"floats", Proto::FLOATS}, {"strings", Proto::STRINGS}};
  return types.at(word);
}

} // namespace

std::shared_ptr<const OpSchema> makeSchema(std::string_view name, const Signature &signature) {
  const auto schema = std::make_shared<OpSchema>();
  const std::string noDescription;
  schema->SetName(std::string(name));
  for (Entry &variable : parseList(signature.types)) {
    std::ranges::transform(variable.words, variable.words.begin(), tensorTypeOf);
    schema->TypeConstraint(variable.name, variable.words, noDescription);
  }
  for (const Entry &input : parseList(signature.inputs)) {
    const std::string &type = input.words.front();
    schema->Input(static_cast<int>(schema->inputs().size()), input.name, noDescription,
                  schema->typeConstraintMap().contains(type) ? type : tensorTypeOf(type),
                  input.option, input.option != OpSchema::Variadic);
  }
  // The importer decides an output's type, so any will do here.
  for (const Entry &output : parseList(signature.outputs))
    schema->Output(static_cast<int>(schema->outputs().size()), output.name, noDescription,
                   tensorTypeOf("float"), output.option);
  for (const Entry &attribute : parseList(signature.attributes))
    schema->Attr(attribute.name, noDescription, attributeType(attribute.words.front()),
                 attribute.option == OpSchema::Single);
  schema->Finalize();
  return schema;
}

} // namespace modelc
