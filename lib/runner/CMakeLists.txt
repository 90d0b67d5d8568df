modelc_library(runner HEADERS modelc_plan_headers
  PUBLIC modelc_plan modelc_simulator dlpack::dlpack nlohmann_json::nlohmann_json
  PRIVATE modelc_cuda modelc_interpreter modelc_onnx miniz::miniz ${CMAKE_DL_LIBS})

# This check reads the bytes before a function, and a compiled model may have none mapped there.
target_compile_options(modelc_runner PRIVATE $<$<BOOL:${MODELC_SANITIZE}>:-fno-sanitize=function>)
