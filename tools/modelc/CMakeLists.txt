# CLI11's functions are compiled once here, and not again in every source that includes it.
set(parts App Argv Config Encoding ExtraValidators Formatter Option Split StringTools TypeTools
  Validators)
list(TRANSFORM parts REPLACE ".+" "#include <CLI/impl/\\0_inl.hpp>\n")
string(JOIN "" includes ${parts})
file(CONFIGURE OUTPUT cli11.cpp CONTENT "${includes}")
add_library(modelc_cli11 STATIC ${CMAKE_CURRENT_BINARY_DIR}/cli11.cpp)
target_link_libraries(modelc_cli11 PUBLIC CLI11::CLI11)
target_compile_definitions(modelc_cli11 PUBLIC CLI11_COMPILE)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(modelc ${sources})
target_link_libraries(modelc PRIVATE
  modelc_cli11 modelc_driver modelc_interpreter modelc_onnx modelc_runner modelc_tune
  spdlog::spdlog)
modelc_precompile(modelc <CLI/CLI.hpp> <spdlog/spdlog.h> <driver/compile.h>)
set_property(SOURCE main.cpp PROPERTY COMPILE_DEFINITIONS MODELC_VERSION="${PROJECT_VERSION}")
