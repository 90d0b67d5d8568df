modelc_library(idioms HEADERS modelc_ir_headers PUBLIC modelc_ir)
