file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
modelc_tests(onnx
  SOURCES ${sources}
  LIBRARIES modelc_onnx modelc_interpreter ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
