# Points an installed binary at its own libraries.
channels: [conda-forge, nodefaults]
dependencies:
  - patchelf=0.19
