modelc_library(plan HEADERS modelc_plan_headers
  PUBLIC modelc_schedule
  PRIVATE nlohmann_json::nlohmann_json)
