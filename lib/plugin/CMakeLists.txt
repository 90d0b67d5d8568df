modelc_library(plugin
  PUBLIC modelc_onnx modelc_partition modelc_passes
  PRIVATE ${CMAKE_DL_LIBS})
