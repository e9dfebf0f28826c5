waste_library(waste_image waste_model JPEG::JPEG PNG::PNG PkgConfig::EXIF)
