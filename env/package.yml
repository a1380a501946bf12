# Builds the conda package of recipe/.
channels: [conda-forge, nodefaults]
dependencies:
  - rattler-build=0.63
