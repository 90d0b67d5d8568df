modelc_library(runner
  SOURCES
    bench_report.cpp channels.cpp compare.cpp compiled_library.cpp compiled_model.cpp
    first_difference.cpp formula.cpp npy.cpp npz.cpp port_info.cpp profile.cpp reference.cpp
    seeded_inputs.cpp simulation.cpp tensor_files.cpp tensor_text.cpp test_case.cpp timing.cpp
    verdict.cpp verify_report.cpp
  PUBLIC modelc_ir modelc_simulator dlpack::dlpack
  PRIVATE modelc_interpreter modelc_onnx nlohmann_json::nlohmann_json miniz::miniz
          ${CMAKE_DL_LIBS})

# This check reads the bytes before a function, and a compiled model may have none mapped there.
target_compile_options(modelc_runner PRIVATE $<$<BOOL:${MODELC_SANITIZE}>:-fno-sanitize=function>)
