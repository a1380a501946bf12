# dlt, the one peer of the benchmarks that no test needs.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pyiceberg=0.11.1
  - pyarrow=25.0
  - sqlalchemy=2.0
  - pip
  - pip:
      - dlt==1.31.0
      - pyiceberg-core==0.9.1
