modelc_tests(runner
  LIBRARIES modelc_onnx modelc_runner nlohmann_json::nlohmann_json runtime_test_programs)
target_compile_definitions(test_runner PRIVATE
  CUDA_PRELUDE="${PROJECT_SOURCE_DIR}/targets/cuda/codegen/prelude.cuh"
  DIGITS_FOLDER="${PROJECT_SOURCE_DIR}/examples/digits"
  MODELC_PROGRAM="$<TARGET_FILE:modelc>")
add_dependencies(test_runner modelc)
