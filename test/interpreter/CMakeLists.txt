modelc_tests(interpreter LIBRARIES test_models)
