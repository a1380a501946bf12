tarn_layer(source/database USES source LIBRARIES PostgreSQL::PostgreSQL SQLite3::SQLite3 OpenSSL::SSL)

# Only its headers: the library is opened at first use.
find_path(MARIADB_HEADERS mariadb_version.h PATH_SUFFIXES mariadb REQUIRED)
target_include_directories(tarn_source_database SYSTEM PRIVATE ${MARIADB_HEADERS})
