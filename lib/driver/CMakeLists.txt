modelc_library(driver
  SOURCES
    compile.cpp depfile.cpp device_code.cpp dump.cpp header.cpp model_summary.cpp notes.cpp optimize.cpp
    output_files.cpp shape_options.cpp
  PUBLIC modelc_cpu modelc_cuda modelc_onnx modelc_plugin
  PRIVATE nlohmann_json::nlohmann_json)
