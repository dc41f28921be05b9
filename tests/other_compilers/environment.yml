# Triton and XLA's GPU compiler, both of which compile with no device.
name: sluice-other-compilers
channels:
  - conda-forge
dependencies:
  - pip
  - python=3.12
  - pip:
      - jax==0.12.1
      - jax-cuda13-pjrt==0.12.1
      - jax-cuda13-plugin==0.12.1
      - pytest==9.2.0
      - triton==3.9.0
