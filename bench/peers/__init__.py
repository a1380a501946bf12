"""What Tarn is measured against, each with the settings that its documentation advises for speed."""
