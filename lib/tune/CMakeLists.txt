modelc_library(tune HEADERS modelc_plan_headers
  PUBLIC modelc_driver modelc_runner
  PRIVATE nlohmann_json::nlohmann_json)
