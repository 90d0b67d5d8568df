modelc_library(cpu
  SOURCES
    attention.cpp backend.cpp exact_zeros.cpp gemm.cpp gemm_operands.cpp loops.cpp loops_common.cpp
    rows.cpp tile.cpp tiled_gemm.cpp vector_math.cpp windows.cpp winograd.cpp
  PUBLIC modelc_host modelc_partition
  PRIVATE modelc_interpreter)
