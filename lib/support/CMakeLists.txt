modelc_library(support
  PUBLIC Boost::headers fmt::fmt
  PRIVATE Threads::Threads)
