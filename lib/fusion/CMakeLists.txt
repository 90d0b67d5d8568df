modelc_library(fusion
  PUBLIC modelc_ir)
