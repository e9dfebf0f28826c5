pkg_check_modules(EXIF REQUIRED IMPORTED_TARGET libexif)
waste_library(waste_vision waste_model JPEG::JPEG PNG::PNG PkgConfig::EXIF)
