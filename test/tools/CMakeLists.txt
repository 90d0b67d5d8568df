find_package(Python 3.11 COMPONENTS Interpreter)
if(NOT Python_FOUND)
  message(WARNING "No Python: the development scripts will not be tested")
  return()
endif()

foreach(script setup lint_cache)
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

foreach(page backends ci cli cuda fusion operators partitioning passes quantization)
  add_test(NAME "docs: ${page}"
    COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/doc_examples.py $<TARGET_FILE:modelc>
            ${PROJECT_SOURCE_DIR}/docs/${page}.md)
endforeach()
