modelc_tests(plan
  SOURCES graph_json_test.cpp host_waits_test.cpp memory_test.cpp sizes_test.cpp
  LIBRARIES test_models)
