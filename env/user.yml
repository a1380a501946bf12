# What a user has beside Tarn, for the tests of its completions, its wheel and the examples in its docs.
channels: [conda-forge, nodefaults]
dependencies:
  - zsh=5.9
  - fish=4.6
  - curl=8.23
  - redis-server=8.8
  - python=3.13
  - pip
  - flit-core=3.12
