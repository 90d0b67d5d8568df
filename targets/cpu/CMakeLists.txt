modelc_library(cpu
  PUBLIC modelc_host modelc_partition
  PRIVATE modelc_interpreter)
