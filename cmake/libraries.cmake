# What every target of the project is compiled with.
add_library(modelc_options INTERFACE)
target_include_directories(modelc_options INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/targets)
target_compile_options(modelc_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${MODELC_WERROR}>:-Werror>)

# modelc_library(NAME [OWN_HEADERS] [SOURCES ...] [PUBLIC ...] [PRIVATE ...]) defines the library
# modelc_NAME. By default it is made of every source in the current folder and below, and reuses the
# common precompiled headers, for which it must be compiled with the common flags.
function(modelc_library name)
  cmake_parse_arguments(ARG OWN_HEADERS "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(modelc_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(modelc_${name} PUBLIC modelc_options ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(NOT ARG_OWN_HEADERS)
    target_precompile_headers(modelc_${name} REUSE_FROM modelc_headers)
  endif()
endfunction()
