modelc_library(cpu
  PUBLIC modelc_partition
  PRIVATE modelc_interpreter)
