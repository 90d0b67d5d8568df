modelc_library(cpu
  PUBLIC modelc_llvm modelc_partition
  PRIVATE modelc_interpreter)
