modelc_library(driver HEADERS modelc_plan_headers
  PUBLIC modelc_cpu modelc_cuda modelc_onnx modelc_plugin
  PRIVATE nlohmann_json::nlohmann_json)
modelc_embed(modelc_driver loaderScript javascript/loader.mjs)
modelc_embed(modelc_driver loaderTypes javascript/loader.d.mts)
