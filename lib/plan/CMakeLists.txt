modelc_library(plan
  PUBLIC modelc_schedule
  PRIVATE nlohmann_json::nlohmann_json)
