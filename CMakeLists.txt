cmake_minimum_required(VERSION 3.25)

file(STRINGS include/truegraph.h version_line REGEX "define TG_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(truegraph VERSION ${version} LANGUAGES C)

option(TG_PYTHON "Build the CPython extension" OFF)
option(TG_TESTS "Build the C tests (needs cmocka)" OFF)
option(TG_CHECKED "Verify the graph after every pass, and make warnings errors" OFF)
option(TG_FUZZ "Build the fuzz targets (needs Clang's libFuzzer)" OFF)
option(TG_SANITIZE "Build with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(WIN32)
  set(other_system posix)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS) # C's own functions are not deprecated
else()
  set(other_system windows)
  add_compile_definitions(_POSIX_C_SOURCE=200809L _FILE_OFFSET_BITS=64)
endif()
if(MSVC)
  add_compile_options(/utf-8)
else()
  add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes
                      -Wno-missing-field-initializers)
endif()
if(TG_CHECKED)
  add_compile_definitions(TG_CHECKED)
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
endif()
if(TG_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(TG_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

file(GLOB_RECURSE core_sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "^src/(cli|python|base/system/program)/")
list(REMOVE_ITEM core_sources src/base/system/${other_system}.c)
file(GLOB page_files CONFIGURE_DEPENDS src/view/page/*.js src/view/page/page.css
     src/view/page/page.html)
add_custom_command(
  OUTPUT page_bytes.c
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/src/view/page -DOUTPUT=page_bytes.c
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake
  DEPENDS ${page_files} cmake/embed_page.cmake
  VERBATIM)
add_library(truegraph STATIC ${core_sources} ${PROJECT_BINARY_DIR}/page_bytes.c)
target_include_directories(truegraph PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
if(WIN32)
  target_link_libraries(truegraph PUBLIC advapi32 shell32)
else()
  target_link_libraries(truegraph PUBLIC m)
endif()
if(NOT SKBUILD)
  include(cmake/install_library.cmake)
endif()

add_subdirectory(src/cli)
if(TG_PYTHON OR SKBUILD)
  add_subdirectory(src/python)
endif()
if(TG_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
if(TG_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
