# A Singer tap that is built on singer-python. Its driver has no wheel for a later Python.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.10
  - setuptools=79
  - pip
  - pip:
      - pipelinewise-tap-postgres==1.8.4
      - pipelinewise-singer-python==1.3.0
      - python-dateutil==2.9.0.post0
