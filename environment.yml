# What a build needs besides a C++20 compiler and the CUDA Toolkit.
# tools/bazel installs these into the user's cache folder on first use.
name: sluice
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1
  - cli11=2.7.2
  # Later builds need a newer libstdc++ than that of g++ 12.
  - gtest=1.15.2
  - libabseil=20260107.1
  - libboost=1.91.0
  - libboost-headers=1.91.0
  - libprotobuf=6.33.5
  - lz4-c=1.10.0
  - nlohmann_json=3.12.0
  - openblas=0.3.34=pthreads*
  - zstd=1.5.7
