modelc_tests(passes
  LIBRARIES modelc_passes test_models)
