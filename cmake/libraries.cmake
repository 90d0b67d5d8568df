# What every target of the project is compiled with.
add_library(modelc_options INTERFACE)
target_include_directories(modelc_options INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/targets)
target_compile_options(modelc_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${MODELC_WERROR}>:-Werror>)
# Internal errors name a source file, and the binary should not hold the checkout's path for that.
target_compile_options(modelc_options INTERFACE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)

# modelc_library(NAME [HEADERS target] [SOURCES ...] [PUBLIC ...] [PRIVATE ...]) defines the library
# modelc_NAME. By default it is made of every source in the current folder and below. It reuses the
# precompiled headers of the target that HEADERS names, and must then have no flags of its own.
function(modelc_library name)
  cmake_parse_arguments(ARG "" HEADERS "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(modelc_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(modelc_${name} PUBLIC modelc_options ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(ARG_HEADERS)
    target_precompile_headers(modelc_${name} REUSE_FROM ${ARG_HEADERS})
  endif()
endfunction()

# For targets in which little of modelc's time is spent. They then build about a fifth sooner.
function(modelc_optimize_for_size)
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE $<$<NOT:$<BOOL:${MODELC_SANITIZE}>>:-Os>)
  endforeach()
endfunction()
