# Installs the library and its header, with a CMake package and a pkg-config file. Both find the
# files relative to themselves, so `cmake --install --prefix` works and the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/truegraph)
install(TARGETS truegraph EXPORT truegraph INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/truegraph.h TYPE INCLUDE)
install(EXPORT truegraph FILE truegraph-config.cmake NAMESPACE truegraph::
        DESTINATION ${package_dir})
write_basic_package_version_file(truegraph-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/truegraph-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/truegraph.pc.in truegraph.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/truegraph.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
