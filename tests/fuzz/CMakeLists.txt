# The parsers' fuzz targets.
