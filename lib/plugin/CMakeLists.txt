modelc_library(plugin HEADERS modelc_plan_headers
  PUBLIC modelc_onnx modelc_partition modelc_passes
  PRIVATE ${CMAKE_DL_LIBS})
