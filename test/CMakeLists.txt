find_package(Catch2 3 CONFIG REQUIRED)
include(Catch)

modelc_shared_headers(test_headers
  HEADERS <catch2/catch_test_macros.hpp> <catch2/generators/catch_generators.hpp>
          <catch2/matchers/catch_matchers_string.hpp> <nlohmann/json.hpp> <driver/compile.h>
  LIBRARIES Catch2::Catch2 nlohmann_json::nlohmann_json)

# modelc_tests(NAME [SOURCES ...] LIBRARIES ...) defines the program test_NAME and registers its
# cases. By default it is made of every source in the current folder and below.
function(modelc_tests name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_executable(test_${name} ${ARG_SOURCES})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/test)
  target_link_libraries(test_${name} PRIVATE modelc_options Catch2::Catch2WithMain ${ARG_LIBRARIES})
  target_precompile_headers(test_${name} REUSE_FROM test_headers)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  catch_discover_tests(test_${name} TEST_PREFIX "${name}: " DISCOVERY_MODE PRE_TEST)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
