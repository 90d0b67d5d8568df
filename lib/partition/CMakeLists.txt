modelc_library(partition HEADERS modelc_plan_headers
  PUBLIC modelc_plan
  PRIVATE Boost::headers)
