modelc_library(support OWN_HEADERS
  PUBLIC fmt::fmt
  PRIVATE Threads::Threads)
