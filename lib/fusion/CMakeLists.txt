modelc_library(fusion
  PUBLIC modelc_ir modelc_machine
  PRIVATE modelc_interpreter)
