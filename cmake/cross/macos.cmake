# Cross-compiles for macOS with Zig's C compiler, which has that system's headers. ZIG is its path.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG)
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER ${ZIG} cc -target aarch64-macos)
set(CMAKE_C_COMPILER_LAUNCHER "") # Zig has a cache of its own
set(CMAKE_C_ARCHIVE_CREATE "${ZIG} ar qcs <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")
set(CMAKE_INSTALL_NAME_TOOL true) # only shared libraries need it
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
