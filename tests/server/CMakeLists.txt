if(TARGET waste_server)
  waste_test(server CONFORMANCE waste_server)
endif()
