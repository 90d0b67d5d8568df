cmake_minimum_required(VERSION 3.25)
if(SKBUILD)
  include(cmake/wheel_toolchain.cmake)
endif()
project(modelc VERSION 0.1.0 LANGUAGES C CXX)

option(MODELC_BUILD_TESTS "Build the tests" ON)
option(MODELC_SANITIZE "Build with ASan and UBSan, and build the fuzzers for libFuzzer" OFF)
option(MODELC_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)
include(cmake/sanitizers.cmake)
include(cmake/libraries.cmake)
include(cmake/precompiled_headers.cmake)
include(cmake/embed.cmake)

# Each folder includes only folders listed above it.
foreach(folder
    lib/support
    lib/runtime
    lib/ir
    lib/idioms
    lib/interpreter
    lib/onnx
    lib/passes
    lib/machine
    lib/fusion
    lib/kernel
    lib/schedule
    lib/plan
    lib/partition
    lib/plugin
    targets/llvm
    targets/cpu
    targets/cuda/simulator
    targets/cuda
    lib/driver
    lib/runner
    lib/tune
    tools/modelc
    plugins/dnnl)
  add_subdirectory(${folder})
endforeach()

modelc_optimize_for_size(modelc modelc_cli11 modelc_llvm modelc_onnx)

# The sanitized build is unoptimized so that it compiles quickly, but tests spend their time here.
if(MODELC_SANITIZE)
  foreach(library ir interpreter simulator)
    target_compile_options(modelc_${library} PRIVATE -O2)
  endforeach()
endif()

include(cmake/install.cmake)

if(MODELC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
