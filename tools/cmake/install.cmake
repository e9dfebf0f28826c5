# cmake --install, and the Debian package that cpack makes of it.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/waste-pipe)
install(DIRECTORY include/waste TYPE INCLUDE)
install(TARGETS waste_pipe EXPORT shared-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS waste_pipe_static EXPORT static-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT shared-targets NAMESPACE waste:: DESTINATION ${package_dir})
install(EXPORT static-targets NAMESPACE waste:: DESTINATION ${package_dir})
configure_file(tools/cmake/waste-pipe-config.cmake.in package/waste-pipe-config.cmake @ONLY)
write_basic_package_version_file(package/waste-pipe-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/waste-pipe-config.cmake
              ${PROJECT_BINARY_DIR}/package/waste-pipe-config-version.cmake tools/cmake/dependencies.cmake
        DESTINATION ${package_dir})

# Requires.private would make every user of the shared library install these packages' headers.
set(pc_private fmt tbb jpeg png gif ${WEBP_LIBRARIES} ${PCRE2_LIBRARIES} ${ICU_LIBRARIES} ${DEFLATE_LIBRARIES}
               ${EXIF_LIBRARIES} ${NETTLE_LIBRARIES} ${URING_LIBRARIES} ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES} pthread)
list(FILTER pc_private EXCLUDE REGEX "^(c|gcc|gcc_s)$")
list(TRANSFORM pc_private PREPEND -l)
list(JOIN pc_private " " pc_private)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE pc_to_prefix)
configure_file(tools/cmake/waste-pipe.pc.in package/waste-pipe.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/waste-pipe.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES LICENSE RENAME copyright TYPE DOC)
install(FILES README.md TYPE DOC)
install(FILES ${xgrammar_root}/NOTICE RENAME NOTICE.xgrammar TYPE DOC)
install(DIRECTORY docs tools/examples TYPE DOC PATTERN __pycache__ EXCLUDE)

# waste_manual(FORMAT FILE DIRECTORY): installs what `waste-pipe manual` prints.
function(waste_manual format file directory)
  set(path ${PROJECT_BINARY_DIR}/package/${file})
  add_custom_command(OUTPUT ${path} COMMAND waste-pipe manual --format ${format} > ${path} DEPENDS waste-pipe)
  add_custom_target(waste_manual_${format} ALL DEPENDS ${path})
  install(FILES ${path} DESTINATION ${directory})
endfunction()

if(WASTE_BUILD_TOOLS)
  install(TARGETS waste-pipe)
  if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
    waste_manual(man waste-pipe.1 ${CMAKE_INSTALL_MANDIR}/man1)
    waste_manual(bash waste-pipe ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
    waste_manual(zsh _waste-pipe ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
    waste_manual(fish waste-pipe.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
  endif()
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The waste-pipe project" CACHE STRING "The package's Maintainer field")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The waste-pipe command and server, and the library with its headers.")
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  include(CPack)
endif()
