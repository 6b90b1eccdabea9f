file(GLOB program_sources CONFIGURE_DEPENDS *.c ../base/system/program/*.c)
list(FILTER program_sources EXCLUDE REGEX "/${other_system}.c$")
add_executable(truegraph_program ${program_sources})
target_link_libraries(truegraph_program PRIVATE truegraph)
set_target_properties(truegraph_program PROPERTIES OUTPUT_NAME truegraph
                                                   RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The limits on nesting count on the 8 MiB of stack that other systems give.
if(MSVC)
  target_link_options(truegraph_program PRIVATE /STACK:8388608)
elseif(WIN32)
  target_link_options(truegraph_program PRIVATE LINKER:--stack,8388608)
endif()

if(SKBUILD)
  # The program itself goes on the PATH: a Python launcher would take longer than its work.
  install(TARGETS truegraph_program DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS truegraph_program)
endif()
