add_executable(simdjson_scan EXCLUDE_FROM_ALL peers/simdjson_scan.cc)
target_link_libraries(simdjson_scan PRIVATE simdjson::simdjson Threads::Threads)
