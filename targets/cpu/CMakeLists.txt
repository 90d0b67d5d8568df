modelc_library(cpu HEADERS modelc_plan_headers
  PUBLIC modelc_partition
  PRIVATE modelc_interpreter)
