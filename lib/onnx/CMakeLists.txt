modelc_library(onnx
  PUBLIC modelc_ir
  PRIVATE modelc_interpreter ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
modelc_precompile(modelc_onnx <onnx/import/axes.h> <onnx/import/operators.h> <onnx/defs/schema.h>)
