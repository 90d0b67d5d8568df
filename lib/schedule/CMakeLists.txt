modelc_library(schedule
  PUBLIC modelc_fusion modelc_kernel
  PRIVATE modelc_interpreter)
