modelc_library(idioms SOURCES idioms.cpp unpooling.cpp wide_squares.cpp PUBLIC modelc_ir)
