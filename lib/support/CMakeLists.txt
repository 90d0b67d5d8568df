modelc_library(support OWN_HEADERS
  PUBLIC Boost::headers fmt::fmt
  PRIVATE Threads::Threads)
