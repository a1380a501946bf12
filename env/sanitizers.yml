# The compiler of the instrumented builds, which take their libraries from build.yml.
channels: [conda-forge, nodefaults]
dependencies:
  - clang=22.1
  - compiler-rt=22.1  # the sanitizers and libFuzzer
  - llvm-tools=22.1  # llvm-symbolizer, which puts file and line into a report
