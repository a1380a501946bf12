tarn_layer(source/database USES source LIBRARIES PostgreSQL::PostgreSQL)
