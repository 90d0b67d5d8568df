# What find_package(modelc) loads: the program modelc::modelc, the public headers modelc::headers,
# modelc_add_model() and modelc_install_model().
if(CMAKE_VERSION VERSION_LESS 3.21)
  set(modelc_FOUND FALSE)
  set(modelc_NOT_FOUND_MESSAGE "modelc needs CMake 3.21 or later")
  return()
endif()
cmake_policy(VERSION 3.21...3.25)

if(NOT TARGET modelc::modelc)
  get_filename_component(modelc_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_executable(modelc::modelc IMPORTED)
  set_target_properties(modelc::modelc PROPERTIES IMPORTED_LOCATION "${modelc_PREFIX}/bin/modelc")
  add_library(modelc::headers INTERFACE IMPORTED)
  target_include_directories(modelc::headers INTERFACE "${modelc_PREFIX}/include")
endif()

# modelc_add_model(TARGET MODEL.onnx [STATIC] [NAME name] [OUTPUT_DIRECTORY folder]
#                  [option of compile...])
#
# Compiles the model to NAME.so, or with STATIC to NAME.a. What links to TARGET gets that library,
# and can include NAME.h.
function(modelc_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "STATIC" "NAME;OUTPUT_DIRECTORY" "")
  if(NOT DEFINED ARG_NAME)
    set(ARG_NAME ${target})
  endif()
  if(NOT DEFINED ARG_OUTPUT_DIRECTORY)
    set(ARG_OUTPUT_DIRECTORY ${target}.model)
  endif()
  if(NOT ARG_NAME MATCHES "^[^ \t/;]+$")
    message(FATAL_ERROR "modelc_add_model(${target}): NAME may have no space, slash or semicolon")
  endif()
  # The linker would silently take one model for both.
  string(REGEX REPLACE "[!-/:-@^`{-~]" "_" symbol "${ARG_NAME}")
  get_property(owner GLOBAL PROPERTY "MODELC_OWNER_OF_${symbol}")
  if(owner)
    message(FATAL_ERROR "modelc_add_model(${target}): the model of the target ${owner} is already "
      "called ${symbol} in C; give another NAME")
  endif()
  set_property(GLOBAL PROPERTY "MODELC_OWNER_OF_${symbol}" ${target})
  cmake_path(ABSOLUTE_PATH model)
  cmake_path(ABSOLUTE_PATH ARG_OUTPUT_DIRECTORY BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
    NORMALIZE OUTPUT_VARIABLE folder)
  set(stem "${folder}/${ARG_NAME}")
  if(ARG_STATIC)
    # A weights file would have to follow each program that links the library.
    if(ARG_UNPARSED_ARGUMENTS MATCHES "(^|;)--weights[=;]external")
      message(FATAL_ERROR "modelc_add_model(${target}): a STATIC model holds its weights; "
        "leave out --weights=external, or STATIC")
    elseif(NOT ARG_UNPARSED_ARGUMENTS MATCHES "(^|;)--weights")
      list(APPEND ARG_UNPARSED_ARGUMENTS --weights=embedded)
    endif()
    set(library "${stem}.a")
  else()
    set(library "${stem}.so")
  endif()

  add_custom_command(OUTPUT "${library}" "${stem}.h" "${stem}.graph.json"
    COMMAND modelc::modelc compile "${model}" -o "${library}" --depfile "${stem}.d"
            ${ARG_UNPARSED_ARGUMENTS}
    DEPENDS "${model}" modelc::modelc
    DEPFILE "${stem}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${ARG_NAME}"
    VERBATIM)
  add_custom_target(${target}_compile ALL DEPENDS "${library}")

  add_library(${target} INTERFACE)
  add_dependencies(${target} ${target}_compile)
  target_include_directories(${target} SYSTEM INTERFACE "${folder}")
  if(ARG_STATIC)
    target_link_libraries(${target} INTERFACE "${library}" m)
  else()
    # By name and not by path, so that a program goes on working once it is installed elsewhere.
    target_link_directories(${target} INTERFACE "${folder}")
    target_link_libraries(${target} INTERFACE "-l:${ARG_NAME}.so")
  endif()
  set_target_properties(${target} PROPERTIES
    INTERFACE_LINK_DEPENDS "${library}" MODELC_LIBRARY "${library}")
endfunction()

# modelc_install_model(TARGET DESTINATION folder [COMPONENT name])
#
# Installs the library, and its weights file if it has one.
function(modelc_install_model target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "DESTINATION;COMPONENT" "")
  if(NOT DEFINED ARG_DESTINATION OR DEFINED ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: modelc_install_model(TARGET DESTINATION folder [COMPONENT name])")
  endif()
  set(component "")
  if(DEFINED ARG_COMPONENT)
    set(component COMPONENT ${ARG_COMPONENT})
  endif()
  get_target_property(library ${target} MODELC_LIBRARY)
  # The weights file is named by its contents, so its name is known only after the build.
  install(CODE "set(modelc_files [[${library}]])\nset(modelc_to [[${ARG_DESTINATION}]])" CODE [[
    string(REGEX REPLACE "(so|a)$" "graph.json" modelc_graph "${modelc_files}")
    file(READ "${modelc_graph}" modelc_json)
    string(JSON modelc_weights ERROR_VARIABLE modelc_absent GET "${modelc_json}" weights_file)
    if(modelc_weights)
      cmake_path(REPLACE_FILENAME modelc_graph "${modelc_weights}")
      list(PREPEND modelc_files "${modelc_graph}")
    endif()
    if(NOT IS_ABSOLUTE "${modelc_to}")
      set(modelc_to "${CMAKE_INSTALL_PREFIX}/${modelc_to}")
    endif()
    file(INSTALL ${modelc_files} DESTINATION "${modelc_to}")]] ${component})
endfunction()
