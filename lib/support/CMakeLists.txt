modelc_library(support
  SOURCES error.cpp file_formats.cpp files.cpp interrupt.cpp parallel.cpp process.cpp text.cpp
  PUBLIC fmt::fmt
  PRIVATE Threads::Threads)
