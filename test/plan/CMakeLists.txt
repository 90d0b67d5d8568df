modelc_tests(plan
  LIBRARIES test_models)
