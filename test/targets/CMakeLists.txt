# What holds for every target is tested once, on all of them.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
modelc_tests(targets
  SOURCES ${sources}
  LIBRARIES modelc_runtime_parts test_models)
