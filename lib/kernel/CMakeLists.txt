modelc_library(kernel
  SOURCES
    analysis.cpp attention.cpp extern_call.cpp kernel.cpp kernel_builder.cpp point.cpp
    size_arguments.cpp storage_cast.cpp uses.cpp vectorize.cpp
  PUBLIC modelc_fusion
  PRIVATE modelc_interpreter)
