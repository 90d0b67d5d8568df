# The wrapper's names are also those of the compiler's own classes, so this links none of the latter.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/models)
set(libraries "")

# Further arguments are options of `modelc compile`.
function(add_model name source)
  add_custom_command(OUTPUT ${folder}/${name}.so
    COMMAND modelc compile -q ${source} -o ${folder}/${name}.so ${ARGN}
    DEPENDS modelc ${source} VERBATIM)
  set(libraries ${libraries} ${folder}/${name}.so PARENT_SCOPE)
endfunction()

add_model(mixed ${CMAKE_CURRENT_SOURCE_DIR}/mixed.onnxtxt)
add_model(history ${CMAKE_CURRENT_SOURCE_DIR}/history.onnxtxt --state past=present)

add_executable(test_wrapper wrapper_test.cpp ${libraries})
set_source_files_properties(${libraries} PROPERTIES HEADER_FILE_ONLY ON)
target_link_libraries(test_wrapper PRIVATE
  modelc_options Catch2::Catch2WithMain dlpack::dlpack ${CMAKE_DL_LIBS})
target_compile_definitions(test_wrapper PRIVATE MODELS_FOLDER="${folder}")
# This check reads the bytes before a function, and a compiled model may have none mapped there.
target_compile_options(test_wrapper PRIVATE $<$<BOOL:${MODELC_SANITIZE}>:-fno-sanitize=function>)
set_target_properties(test_wrapper PROPERTIES
  CXX_STANDARD 20 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
catch_discover_tests(test_wrapper TEST_PREFIX "wrapper: " DISCOVERY_MODE PRE_TEST)
