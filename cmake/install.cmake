# The libraries that modelc needs are added by tools/setup/bundle.py.
include(CMakePackageConfigHelpers)

install(TARGETS modelc RUNTIME DESTINATION bin)
install(TARGETS modelc_loadable_simulator LIBRARY DESTINATION lib)
install(DIRECTORY include/modelc ${MODELC_DLPACK_INCLUDE_DIR}/dlpack DESTINATION include)
install(FILES CONTRIBUTING.md LICENSE README.md DESTINATION share/doc/modelc)
install(DIRECTORY docs DESTINATION share/doc/modelc)
install(FILES benchmarks/README.md DESTINATION share/doc/modelc/benchmarks)
install(DIRECTORY benchmarks/results DESTINATION share/doc/modelc/benchmarks)

write_basic_package_version_file(modelcConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/modelcConfig.cmake ${PROJECT_BINARY_DIR}/modelcConfigVersion.cmake
  DESTINATION lib/cmake/modelc)

# scikit-build-core installs this alone: the whole of the above, bundled, inside a Python package.
if(SKBUILD)
  install(CODE "set(build [[${PROJECT_BINARY_DIR}]])
    set(environment [[${environment}]])
    set(bundle [[${PROJECT_SOURCE_DIR}/tools/setup/bundle.py]])" CODE [[
    execute_process(COMMAND "${environment}/bin/python" "${bundle}" "${build}"
      "${CMAKE_INSTALL_PREFIX}/modelc_compiler" "${environment}" COMMAND_ERROR_IS_FATAL ANY)]]
    COMPONENT wheel)
endif()
