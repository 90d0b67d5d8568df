modelc_tests(tune LIBRARIES modelc_tune test_models)
