# What the tests of the compiler share: models in ONNX's text syntax, and ways to check them.
add_library(test_models STATIC
  foreign_library.cpp model.cpp model_writer.cpp random_bytes.cpp targets.cpp)
target_precompile_headers(test_models REUSE_FROM test_headers)
target_include_directories(test_models PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(test_models PUBLIC
  modelc_driver modelc_interpreter modelc_runner Catch2::Catch2 nlohmann_json::nlohmann_json)
set_property(SOURCE foreign_library.cpp PROPERTY COMPILE_DEFINITIONS
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
