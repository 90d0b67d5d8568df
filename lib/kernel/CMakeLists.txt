modelc_library(kernel
  PUBLIC modelc_ir)
