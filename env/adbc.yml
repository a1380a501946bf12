# An ADBC driver, for the tests of the database source. conda-forge's build of it is years old.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pip
  - pip:
      - adbc-driver-postgresql==1.13.0
