modelc_tests(partition LIBRARIES test_models)
