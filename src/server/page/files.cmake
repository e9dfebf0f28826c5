# Builds the page's files into the server, as the initialisers in page_files.inc.

find_file(WASTE_MARKED_JS NAMES marked.umd.min.js marked.min.js marked.umd.js PATHS /usr/share /usr/local/share
          PATH_SUFFIXES javascript/marked nodejs/marked/lib NO_DEFAULT_PATH DOC "marked's browser build, for the page")
find_file(WASTE_PURIFY_JS NAMES purify.min.js purify.js PATHS /usr/share /usr/local/share
          PATH_SUFFIXES nodejs/dompurify/dist NO_DEFAULT_PATH DOC "DOMPurify's browser build, for the page")

function(waste_page_file name path)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${digits}")
  set(page_files "${page_files}PageFile{\"${name}\", \"${bytes}\"},\n" PARENT_SCOPE)
endfunction()

set(page_files "")
file(GLOB page_assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR}/assets ${CMAKE_CURRENT_LIST_DIR}/assets/*.*)
list(FILTER page_assets INCLUDE REGEX "^[a-z_]+\\.(html|css|js|svg)$")
foreach(name ${page_assets})
  waste_page_file(${name} ${CMAKE_CURRENT_LIST_DIR}/assets/${name})
endforeach()
if(WASTE_MARKED_JS AND WASTE_PURIFY_JS)
  waste_page_file(marked.js ${WASTE_MARKED_JS})
  waste_page_file(purify.js ${WASTE_PURIFY_JS})
else()
  message(STATUS "No marked and DOMPurify, so the server's page will show Markdown as plain text: see docs/page.md")
  string(APPEND page_files "PageFile{\"marked.js\", \"\"},\nPageFile{\"purify.js\", \"\"},\n")
endif()

file(CONFIGURE OUTPUT generated/page_files.inc CONTENT "@page_files@" @ONLY)
target_include_directories(waste_server SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
