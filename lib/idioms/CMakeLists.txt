modelc_library(idioms PUBLIC modelc_ir)
