waste_library(waste_vision waste_model JPEG::JPEG PNG::PNG PkgConfig::EXIF)
