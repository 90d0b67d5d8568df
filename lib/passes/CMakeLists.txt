modelc_library(passes
  SOURCES
    cancel_transposes.cpp common_subexpressions.cpp dead_code.cpp drop_identities.cpp
    extend_concats.cpp fold_constants.cpp fold_scales.cpp forwarding.cpp integer_products.cpp
    note_differences.cpp pass_log.cpp pass_manager.cpp simplify_algebra.cpp
  PUBLIC modelc_ir
  PRIVATE modelc_idioms modelc_interpreter)
