modelc_library(machine
  PUBLIC modelc_ir)
