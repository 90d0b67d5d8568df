modelc_library(passes HEADERS modelc_ir_headers
  PUBLIC modelc_ir
  PRIVATE modelc_idioms modelc_interpreter)
