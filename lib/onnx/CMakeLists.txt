modelc_library(onnx
  PUBLIC modelc_ir
  PRIVATE modelc_interpreter ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
