add_executable(test_conformance case_list.cpp isolation.cpp main.cpp stored_case.cpp)
target_link_libraries(test_conformance PRIVATE
  test_models modelc_cli11)
set_target_properties(test_conformance PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
set_property(SOURCE main.cpp PROPERTY COMPILE_DEFINITIONS
  KNOWN_FAILURES="test/conformance/known_failures.tsv")

# The cases are found through MODELC_ONNX_CASES, which tools/dev sets.
function(conformance_test target)
  add_test(NAME "conformance: ${target}" COMMAND test_conformance --target ${target} ${ARGN}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties("conformance: ${target}" PROPERTIES RUN_SERIAL ON)
endfunction()

conformance_test(interpreter)
conformance_test(cpu)
conformance_test(wasm)
conformance_test(cortex-m)
set_tests_properties("conformance: cortex-m" PROPERTIES LABELS slow)
conformance_test(cuda --sample test/conformance/cuda_sample.tsv)
