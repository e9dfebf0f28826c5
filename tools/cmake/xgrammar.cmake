# waste_xgrammar: xgrammar, which no system packages, from its makers' source archive.
# The archive is unpacked outside the build folder, so that it is fetched once and ccache serves every build of it.

set(xgrammar_version 0.2.9)
set(xgrammar_sha256 87b466bca2475e29bb0323abc62c6c33cbcbcff47e5fb800a3e2099ac9620b90)

if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(download_default $ENV{XDG_CACHE_HOME}/waste-pipe-build)
elseif(IS_DIRECTORY "$ENV{HOME}")
  set(download_default $ENV{HOME}/.cache/waste-pipe-build)
else()
  set(download_default ${PROJECT_BINARY_DIR}/downloads)
endif()
set(WASTE_DOWNLOAD_DIR ${download_default} CACHE PATH "Where xgrammar's archive is looked for, fetched to and unpacked")
set(xgrammar_name xgrammar-${xgrammar_version})
set(xgrammar_root ${WASTE_DOWNLOAD_DIR}/${xgrammar_name})

function(waste_fetch_xgrammar)
  set(archive ${xgrammar_root}.tar.gz)
  if(NOT EXISTS ${archive})
    message(NOTICE "Fetching ${xgrammar_name} to ${WASTE_DOWNLOAD_DIR}")
    file(WRITE ${xgrammar_root}.txt "xgrammar==${xgrammar_version} --hash=sha256:${xgrammar_sha256}\n")
    execute_process(COMMAND python3 -m pip download --quiet --no-deps --no-binary xgrammar --require-hashes
                            --requirement ${xgrammar_root}.txt --dest ${WASTE_DOWNLOAD_DIR}
                    RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "pip could not fetch xgrammar. Install pip (tools/install-packages does), or put its source "
                          "archive at ${archive}")
    endif()
  endif()
  file(SHA256 ${archive} found)
  if(NOT found STREQUAL xgrammar_sha256)
    message(FATAL_ERROR "${archive} has the SHA-256 ${found}, not ${xgrammar_sha256}; delete it to fetch it again")
  endif()
  # Renamed when whole, so that an interrupted run leaves nothing that the next one would trust.
  file(REMOVE_RECURSE ${xgrammar_root}.part)
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${xgrammar_root}.part)
  file(RENAME ${xgrammar_root}.part/${xgrammar_name} ${xgrammar_root})
  file(REMOVE_RECURSE ${xgrammar_root}.part)
endfunction()

if(NOT EXISTS ${xgrammar_root})
  file(LOCK ${xgrammar_root}.lock)
  if(NOT EXISTS ${xgrammar_root})
    waste_fetch_xgrammar()
  endif()
  file(LOCK ${xgrammar_root}.lock RELEASE)
endif()

# Its own CMakeLists.txt forces -Werror, link-time optimisation, Python bindings and install rules.
file(GLOB xgrammar_all ${xgrammar_root}/cpp/*.cc ${xgrammar_root}/cpp/support/*.cc
     ${xgrammar_root}/cpp/converter_ext/*.cc)
# Its front ends and printers are half of its code and do little or none of our work, so they are not optimised. They
# come last, where the linker prefers the others' copies of the templates that they share.
set(xgrammar_cold_pattern "(_converter|structural_tag|testing|printer|suffix_automata|/converter_ext/[^/]*)\\.cc$")
set(xgrammar_hot ${xgrammar_all})
set(xgrammar_cold ${xgrammar_all})
list(FILTER xgrammar_hot EXCLUDE REGEX ${xgrammar_cold_pattern})
list(FILTER xgrammar_cold INCLUDE REGEX ${xgrammar_cold_pattern})
set_source_files_properties(${xgrammar_cold} PROPERTIES COMPILE_OPTIONS -O0)

add_library(waste_xgrammar STATIC ${xgrammar_hot} ${xgrammar_cold})
# Without the project's warnings and sanitizers, all the builds by one compiler share its objects.
set_target_properties(waste_xgrammar PROPERTIES CXX_STANDARD 17 UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF
                                                COMPILE_OPTIONS "-w;$<IF:$<CONFIG:Debug>,-O0,-O2;-g0>")
set(xgrammar_definitions XGRAMMAR_ENABLE_CPPTRACE=0 XGRAMMAR_ENABLE_INTERNAL_CHECK=0 XGRAMMAR_LOG_CUSTOMIZE=1)
target_compile_definitions(waste_xgrammar PRIVATE ${xgrammar_definitions})
target_include_directories(waste_xgrammar SYSTEM PUBLIC ${xgrammar_root}/include ${xgrammar_root}/3rdparty/dlpack/include
                           PRIVATE ${xgrammar_root}/3rdparty/picojson)
# The library prints nothing, so xgrammar's messages go to two functions of ours.
target_sources(waste_xgrammar PRIVATE ${PROJECT_SOURCE_DIR}/tools/cmake/xgrammar_log.cpp)
target_link_libraries(waste_xgrammar PRIVATE Threads::Threads)
