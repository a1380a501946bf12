# The Singer target that `./dev bench singer` compares with. Its pandas and PyArrow need this Python.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.7
  - setuptools=59
  - pip
  - pip:
      - target-parquet==0.0.1
      - numpy==1.19.5
