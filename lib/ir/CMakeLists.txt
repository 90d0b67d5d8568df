modelc_library(ir HEADERS modelc_ir_headers
  PUBLIC modelc_support dlpack::dlpack)
