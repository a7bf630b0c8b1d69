version: 1
title: The values of the chosen actions are gathered along the wrong dimension
notes: |
  A common mistake, written for this project. On a GPU, an assertion fails inside the kernel, and torch reports it
  at the next synchronisation. Newer releases raise it as AcceleratorError, so the type is left open.
needs:
  - {packages: {torch: ">=1.13"}, device: {kind: cuda, count: ">=1"}}
  # Older wheels have no kernels for newer GPUs, which is torch-wheel-too-old.
  - {packages: {torch: ">=1.12"}, device: {kind: cuda, count: ">=1", capability: "<8"}}
checks:
  test_gather.py::test_mistake:
    expect:
      - fails: {message: 'CUDA error: device-side assert triggered'}
