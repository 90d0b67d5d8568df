#include "onnx/file/model_file.h"

#include "onnx/file/limits.h"
#include "onnx/file/protos.h"
#include "support/file_formats.h"

#include <onnx/defs/parser.h>

#include <google/protobuf/io/coded_stream.h>
#include <strings.h>

namespace modelc {
namespace {

/// A subgraph is a message in an attribute in a node, and takes about as many brackets in text.
constexpr int levelsPerSubgraph = 3;
/// Leaves room to parse a model that is slightly too deep, so that the error can say so.
constexpr int deepestMessage = levelsPerSubgraph * (deepestNesting + 10);

std::string_view withoutLeadingSpace(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

std::string_view withoutLeadingComments(std::string_view text) {
  while ((text = withoutLeadingSpace(text)).starts_with('#'))
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  return text;
}

bool isTensorProto(std::string_view contents) {
  onnx::TensorProto tensor;
  return contents.size() <= INT_MAX && tensor.ParseFromString(contents) && tensor.has_data_type();
}

Error notAModel(std::string_view contents) {
  if (contents.empty())
    return modelError("the file is empty").withNote("download or export the model again");
  if (const std::optional<FileFormat> format = recognizeFormat(contents)) {
    const Error error = modelError("this is {}, not an ONNX model", format->description);
    const std::string_view advice =
        format->unwrapping.empty() ? format->conversion : format->unwrapping;
    return error.withNote(advice.empty() ? "give the model's .onnx file" : std::string(advice));
  }
  if (isTensorProto(contents))
    return modelError("this is a serialized tensor (a TensorProto), not an ONNX model")
        .withNote("tensors are given with --input or --data");
  if (contents.size() > INT_MAX)
    return modelError("the file exceeds the 2 GB that an ONNX model may have")
        .withNote("save the model with its weights as external data");
  return modelError("the file is truncated or corrupt, or is not an ONNX model")
      .withNote("download or export the model again");
}

/// Detects truncation. Protobuf accepts a file cut between two fields, but the opsets come after
/// the graph, and would be missing.
bool isComplete(const onnx::ModelProto &proto) {
  const bool predatesOpsets = proto.ir_version() == 1 || proto.ir_version() == 2;
  return proto.has_graph() && (predatesOpsets || !proto.opset_import().empty());
}

template <class Nodes> void checkSubgraphs(const Nodes &nodes, size_t depth) {
  checkNesting(depth);
  for (const onnx::NodeProto &node : nodes)
    for (const onnx::AttributeProto &attribute : node.attribute())
      if (attribute.has_g())
        checkSubgraphs(attribute.g().node(), depth + 1);
}

bool parseBinary(std::string_view contents, onnx::ModelProto &proto) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t *>(contents.data()),
                                                static_cast<int>(contents.size()));
  stream.SetRecursionLimit(deepestMessage);
  const bool isParsed = proto.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
  // A failed parse keeps what it has read, which shows whether the nesting was too deep.
  checkSubgraphs(proto.graph().node(), 0);
  return isParsed;
}

/// ONNX's parser recurses into brackets with no limit.
void checkBrackets(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '#') {
      i = std::min(text.find('\n', i), text.size());
    } else if (text[i] == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i)
        i += text[i] == '\\';
    } else {
      depth += std::string_view("({<").contains(text[i]);
      const bool isArrow = text[i] == '>' && i > 0 && text[i - 1] == '=';
      depth = std::max(depth - (std::string_view(")}>").contains(text[i]) && !isArrow), 0);
      checkNesting(depth / levelsPerSubgraph);
    }
  }
}

} // namespace

SourceModel readModel(const Path &file, const std::function<void(const Path &)> &onDataFile) {
  std::optional<MappedFile> mapped(std::in_place, file, ErrorKind::Model);
  try {
    const std::string_view contents = mapped->text();
    if (strcasecmp(file.extension().c_str(), ".onnxtxt") == 0 && !contents.empty())
      return parseModelText(contents);
    const auto proto = std::make_shared<onnx::ModelProto>();
    if (contents.size() > INT_MAX || !parseBinary(contents, *proto) || !isComplete(*proto))
      throw notAModel(contents);
    mapped.reset(); // Or a large model would be in memory three times.
    ExternalData external(file, onDataFile);
    return fromProto(*proto, {proto, &external});
  } catch (const Error &error) {
    throw error.within(file.string());
  }
}

SourceModel parseModelText(std::string_view text) {
  if (constexpr std::string_view byteOrderMark = "\xef\xbb\xbf"; text.starts_with(byteOrderMark))
    text.remove_prefix(byteOrderMark.size());
  if (text.contains('\0'))
    throw modelError("this is not UTF-8 text").withNote("a binary model is named *.onnx");
  checkBrackets(text);
  std::string source(text);
  if (!withoutLeadingComments(text).starts_with('<'))
    source.insert(0, R"(<ir_version: 10, opset_import: ["" : 20]> )");
  onnx::ModelProto proto;
  try {
    if (const auto status = onnx::OnnxParser::Parse(proto, source.c_str()); !status.IsOK())
      throw modelError("{}", status.ErrorMessage());
  } catch (const std::logic_error &) { // From the parser's std::stoll and the like.
    throw modelError("a number in the text is malformed or out of range");
  }
  return fromProto(proto, {});
}

} // namespace modelc
