modelc_tests(onnx
  LIBRARIES modelc_onnx modelc_interpreter ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
