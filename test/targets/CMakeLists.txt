# What holds for every target is tested once, on all of them, by the files beside this one.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^cuda/simulator/")
modelc_tests(targets
  SOURCES ${sources}
  LIBRARIES modelc_runtime_parts runtime_test_programs test_models)
add_test(NAME "targets: on the board" COMMAND test_targets [board])
set_tests_properties("targets: on the board" PROPERTIES LABELS slow)

add_subdirectory(cuda/simulator)
