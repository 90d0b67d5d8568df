modelc_library(machine HEADERS modelc_ir_headers
  PUBLIC modelc_ir)
