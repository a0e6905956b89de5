# Installs the library and what find_package(restride) and pkg-config need.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/restride)
install(TARGETS restride EXPORT restride INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/restride TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/src/ascend/kernel.cpp
  DESTINATION ${CMAKE_INSTALL_DATADIR}/restride RENAME ascend_kernel.cpp)
install(EXPORT restride NAMESPACE restride:: FILE restride-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(restride-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/restride-config-version.cmake DESTINATION ${package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
  BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE includedir_from_pkgconfig)
configure_file(${CMAKE_CURRENT_LIST_DIR}/restride.pc.in restride.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/restride.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
