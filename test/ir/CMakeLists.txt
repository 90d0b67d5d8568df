modelc_tests(ir
  SOURCES expr_test.cpp graph_test.cpp size_facts_test.cpp
  LIBRARIES modelc_ir)
