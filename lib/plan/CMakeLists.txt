modelc_library(plan HEADERS modelc_plan_headers
  PUBLIC modelc_schedule
  PRIVATE nlohmann_json::nlohmann_json)
set_property(SOURCE report/graph_json.cpp
  PROPERTY COMPILE_DEFINITIONS MODELC_VERSION="${PROJECT_VERSION}")
