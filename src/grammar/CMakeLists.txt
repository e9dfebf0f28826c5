waste_library(waste_grammar waste_text waste_xgrammar)
# lark_rules.cpp reads one of xgrammar's own headers.
target_include_directories(waste_grammar SYSTEM PRIVATE ${xgrammar_root} ${xgrammar_root}/3rdparty/picojson)
target_compile_definitions(waste_grammar PRIVATE ${xgrammar_definitions})
