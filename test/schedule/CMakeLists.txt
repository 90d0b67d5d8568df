modelc_tests(schedule LIBRARIES test_models)
