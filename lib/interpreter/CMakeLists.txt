modelc_library(interpreter
  PUBLIC modelc_ir
  PRIVATE modelc_idioms)
