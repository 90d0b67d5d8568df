modelc_library(plan
  PUBLIC modelc_kernel
  PRIVATE nlohmann_json::nlohmann_json)
