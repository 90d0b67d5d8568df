modelc_library(ir
  PUBLIC modelc_support dlpack::dlpack)
