# Cross-compiles for Windows with MinGW, against what tools/package/windows-libraries puts in the folder WASTE_SYSROOT.

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WASTE_SYSROOT)

# From tools/package/windows-compiler.
get_filename_component(mingw ${CMAKE_CURRENT_LIST_DIR}/../../../build/mingw/gcc/bin ABSOLUTE)
set(CMAKE_C_COMPILER ${mingw}/x86_64-w64-mingw32-gcc)
set(CMAKE_CXX_COMPILER ${mingw}/x86_64-w64-mingw32-g++)
set(CMAKE_RC_COMPILER ${mingw}/x86_64-w64-mingw32-windres)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

set(CMAKE_FIND_ROOT_PATH ${WASTE_SYSROOT}/built ${WASTE_SYSROOT}/conda/Library)
set(CMAKE_PREFIX_PATH ${CMAKE_FIND_ROOT_PATH})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} ${WASTE_SYSROOT}/built/lib/pkgconfig)
