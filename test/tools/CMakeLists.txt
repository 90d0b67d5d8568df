find_package(Python 3.11 COMPONENTS Interpreter)
if(NOT Python_FOUND)
  message(WARNING "No Python: the development scripts will not be tested")
  return()
endif()

foreach(script setup build_cache lint_cache)
  add_test(NAME "tools: ${script}"
    COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${script}.py)
  # The linters come with the toolchain, which need not be on the PATH.
  set_tests_properties("tools: ${script}" PROPERTIES
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${LLVM_TOOLS_BINARY_DIR})
endforeach()

add_test(NAME "tools: python"
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_python.py $<TARGET_FILE:modelc>)

add_test(NAME "tools: python in a server"
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_python_server.py
          $<TARGET_FILE:modelc>)

add_test(NAME "tools: python with state"
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_python_state.py
          $<TARGET_FILE:modelc>)

# pandas, Polars and scikit-learn are in the environment of tools/setup/tests.yml.
find_program(tests_python python3 HINTS $ENV{MODELC_TEST_TOOLS}/bin NO_CMAKE_PATH REQUIRED NO_CACHE)
add_test(NAME "tools: python with tables"
  COMMAND ${tests_python} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_python_tables.py $<TARGET_FILE:modelc>)
set_tests_properties("tools: python with tables" PROPERTIES ENVIRONMENT CC=${CMAKE_C_COMPILER})

# Each page that has a console example is a test. An edit may add a page's first one.
file(GLOB top_pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md)
file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/benchmarks/*.md
  ${PROJECT_SOURCE_DIR}/docs/*.md ${PROJECT_SOURCE_DIR}/examples/*.md)
list(APPEND pages ${top_pages})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page ${pages})
  file(STRINGS ${page} examples REGEX "^```console$" ENCODING UTF-8)
  if(examples)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${page})
    add_test(NAME "docs: ${name}"
      COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/doc_examples.py $<TARGET_FILE:modelc>
              ${page})
  endif()
endforeach()

add_test(NAME "docs: links"
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/doc_links.py ${pages})
