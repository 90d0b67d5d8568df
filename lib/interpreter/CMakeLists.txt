modelc_library(interpreter HEADERS modelc_ir_headers
  PUBLIC modelc_ir
  PRIVATE modelc_idioms)
