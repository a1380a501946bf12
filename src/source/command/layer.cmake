tarn_layer(source/command USES source)
