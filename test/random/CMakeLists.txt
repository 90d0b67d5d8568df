# Seeded random models against the interpreter.
add_library(test_random_cases STATIC
  batch.cpp case.cpp draft.cpp guarded_run.cpp movement_generators.cpp
  pointwise_generators.cpp product_generators.cpp reduction_generators.cpp generators.cpp)
target_include_directories(test_random_cases PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(test_random_cases PUBLIC
  test_models)

target_precompile_headers(test_random_cases REUSE_FROM test_headers)

add_executable(random_round main.cpp)
target_link_libraries(random_round PRIVATE test_random_cases modelc_cli11)
set_target_properties(random_round PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
# A batch for each target. `tools/dev random` runs the long round.
add_test(NAME "random: the quick round" COMMAND random_round --cases 300 --batch 15 --jobs 1)
add_test(NAME "random: on the board" COMMAND random_round --cases 500 --target cortex-m --jobs 1)
set_tests_properties("random: on the board" PROPERTIES LABELS slow)

modelc_tests(random SOURCES placement_test.cpp round_test.cpp LIBRARIES test_random_cases)
