modelc_library(fusion HEADERS modelc_plan_headers
  PUBLIC modelc_ir modelc_machine
  PRIVATE modelc_interpreter)
