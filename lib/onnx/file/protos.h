// Converts between ONNX's Protobuf messages and modelc's values.
#pragma once

#include "onnx/file/external_data.h"
#include "onnx/file/source_model.h"

namespace onnx {
class AttributeProto;
class FunctionProto;
class ModelProto;
class NodeProto;
class SparseTensorProto;
class TensorProto;
} // namespace onnx

namespace modelc {

/// Says whether a tensor may point into its message or an external file, instead of being copied.
struct TensorStorage {
  /// Keeps the message alive, so that raw data needs no copy. If null, the data is copied.
  std::shared_ptr<const void> owner;
  /// If null, external data is an error.
  ExternalData *external = nullptr;
};

Tensor fromProto(const onnx::TensorProto &proto, const TensorStorage &storage);
/// A dense copy.
Tensor fromProto(const onnx::SparseTensorProto &proto, const TensorStorage &storage);
/// Takes the lists out of the main graph's nodes, so that a large forest is not in memory twice.
SourceModel fromProto(onnx::ModelProto &proto, const TensorStorage &storage);
SourceGraph fromProto(const onnx::FunctionProto &proto);
/// Nothing for the kinds that Attribute cannot hold, such as graphs.
std::optional<Attribute> fromProto(const onnx::AttributeProto &proto);

onnx::TensorProto toProto(const Tensor &tensor);
onnx::NodeProto toProto(const SourceNode &node);

} // namespace modelc
