modelc_library(schedule HEADERS modelc_plan_headers
  PUBLIC modelc_fusion modelc_kernel
  PRIVATE modelc_interpreter)
