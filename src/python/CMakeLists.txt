cmake_minimum_required(VERSION 3.26) # for the stable ABI
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)

file(GLOB_RECURSE extension_sources CONFIGURE_DEPENDS *.c)
python_add_library(_core MODULE USE_SABI 3.11 WITH_SOABI ${extension_sources})
target_link_libraries(_core PRIVATE truegraph)

if(SKBUILD)
  install(TARGETS _core DESTINATION truegraph)
else()
  # A development build makes the package importable from the checkout.
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                         ${PROJECT_SOURCE_DIR}/python/truegraph)
endif()
