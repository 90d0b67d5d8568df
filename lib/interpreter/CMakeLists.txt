modelc_library(interpreter
  SOURCES evaluator.cpp execute.cpp interpreter.cpp rounding_noise.cpp
  PUBLIC modelc_ir
  PRIVATE modelc_idioms)
