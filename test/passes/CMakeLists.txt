modelc_tests(passes
  SOURCES clean_up_test.cpp fold_scales_test.cpp note_differences_test.cpp
  LIBRARIES modelc_passes test_models)
