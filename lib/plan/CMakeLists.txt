modelc_library(plan
  SOURCES
    arena.cpp formulas.cpp graph_dot.cpp graph_json.cpp graph_text.cpp host_waits.cpp json_text.cpp
    lower.cpp memory.cpp plan.cpp
  PUBLIC modelc_kernel
  PRIVATE nlohmann_json::nlohmann_json)
