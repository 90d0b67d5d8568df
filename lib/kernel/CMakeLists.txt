modelc_library(kernel
  PUBLIC modelc_fusion
  PRIVATE modelc_interpreter)
