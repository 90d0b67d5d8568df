modelc_tests(driver
  SOURCES networks_test.cpp odd_models_test.cpp sharing_test.cpp
  LIBRARIES test_models)

modelc_tests(command_line
  SOURCES bench_test.cpp command_line_test.cpp cpu_levels_test.cpp library_kinds_test.cpp
          looking_inside_test.cpp provenance_test.cpp workplace.cpp
  LIBRARIES modelc_support nlohmann_json::nlohmann_json ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
target_compile_definitions(test_command_line PRIVATE
  EXAMPLES_FOLDER="${PROJECT_SOURCE_DIR}/examples"
  MODELC_PROGRAM="$<TARGET_FILE:modelc>")
add_dependencies(test_command_line modelc)
