modelc_library(partition
  PUBLIC modelc_plan
  PRIVATE Boost::headers)
