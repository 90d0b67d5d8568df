modelc_library(kernel HEADERS modelc_plan_headers
  PUBLIC modelc_ir)
