modelc_library(support
  PUBLIC fmt::fmt
  PRIVATE Threads::Threads)
