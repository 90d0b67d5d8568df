modelc_library(passes
  PUBLIC modelc_ir
  PRIVATE modelc_idioms modelc_interpreter)
