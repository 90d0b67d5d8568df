file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
modelc_library(onnx
  SOURCES ${sources}
  PUBLIC modelc_ir
  PRIVATE modelc_interpreter ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
