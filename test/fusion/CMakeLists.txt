modelc_tests(fusion LIBRARIES test_models)
