# A Singer tap that is built on Meltano's SDK. Taps pin their libraries, so each has an environment of its own.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pip
  - pip:
      - meltanolabs-tap-postgres==0.10.0
      - singer-sdk==0.54.9
