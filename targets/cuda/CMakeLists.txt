file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^simulator/")
modelc_library(cuda HEADERS modelc_plan_headers
  SOURCES ${sources}
  PUBLIC modelc_llvm modelc_partition
  PRIVATE modelc_interpreter)
modelc_embed(modelc_cuda cudaPrelude codegen/prelude.cuh)
modelc_embed(modelc_cuda cudaArithmetic codegen/arithmetic.cuh)
modelc_embed(modelc_cuda cudaTensorCores codegen/tensor_cores.cuh)
modelc_embed(modelc_cuda cudaMove codegen/move.cuh)
