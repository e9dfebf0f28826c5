waste_library(waste_text waste_support PkgConfig::PCRE2)
