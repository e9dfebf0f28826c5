waste_library(waste_image waste_support JPEG::JPEG PNG::PNG GIF::GIF PkgConfig::WEBP PkgConfig::EXIF)
