# What the Python package carries. Only `cmake --install --component python` installs it.

set(python_native DESTINATION waste_pipe/native COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS waste-pipe RUNTIME ${python_native})
# As one file, since a wheel would hold a copy for each of the library's links.
install(PROGRAMS $<TARGET_FILE:waste_pipe> RENAME libwaste-pipe${CMAKE_SHARED_LIBRARY_SUFFIX} ${python_native})
install(FILES ${xgrammar_root}/NOTICE RENAME NOTICE.xgrammar ${python_native})
