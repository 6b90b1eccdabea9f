cmake_minimum_required(VERSION 3.25)
project(slice_assign LANGUAGES C)

find_package(truegraph 0.1 REQUIRED)
add_executable(slice_assign slice_assign.c)
target_link_libraries(slice_assign PRIVATE truegraph::truegraph)
