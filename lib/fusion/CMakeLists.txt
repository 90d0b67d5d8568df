modelc_library(fusion
  SOURCES
    cost.cpp fuse.cpp fused_kernel.cpp group.cpp idle_work.cpp layout.cpp operands.cpp printer.cpp
    rounding.cpp timeline.cpp views.cpp
  PUBLIC modelc_ir)
