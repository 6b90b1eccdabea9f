# Cross-compiles for Windows with MinGW-w64. Zig could too, but first spends minutes on a C library.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc)

# The C library that MSVC and Python use, with its own printf.
set(CMAKE_C_FLAGS_INIT "-D_UCRT -D__USE_MINGW_ANSI_STDIO=0")
set(CMAKE_C_STANDARD_LIBRARIES "-nodefaultlibs -lmingw32 -lmingwex -lmingw32 -lgcc -lucrt -lkernel32")
