# Cross-compiles for macOS on Apple silicon, against what tools/ci/check-macos puts in the folder WASTE_SYSROOT.

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 23.0)
set(CMAKE_SYSTEM_PROCESSOR arm64)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WASTE_SYSROOT)

set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_C_FLAGS_INIT --config=${WASTE_SYSROOT}/sdk/clang.cfg)
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -L${WASTE_SYSROOT}/mac/lib")
endforeach()
find_program(CMAKE_INSTALL_NAME_TOOL llvm-install-name-tool-19)
set(CMAKE_USER_MAKE_RULES_OVERRIDE ${WASTE_SYSROOT}/sdk/rules.cmake)

set(CMAKE_FIND_ROOT_PATH ${WASTE_SYSROOT}/mac ${WASTE_SYSROOT}/interfaces)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} ${WASTE_SYSROOT}/mac/lib/pkgconfig:${WASTE_SYSROOT}/interfaces/lib/pkgconfig)
