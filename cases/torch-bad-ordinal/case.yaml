version: 1
title: A worker takes the GPU of its own number, and there are fewer GPUs than workers
notes: |
  A common mistake, written for this project. The error is torch's own.
  Newer releases raise it as AcceleratorError, so the type is left open.
needs:
  - {packages: {torch: ">=1.13"}, device: {kind: cuda, count: ">=1"}}
  # Older wheels have no kernels for newer GPUs, which is torch-wheel-too-old.
  - {packages: {torch: "*"}, device: {kind: cuda, count: ">=1", capability: "<8"}}
checks:
  test_ordinal.py::test_mistake:
    expect:
      - fails: {message: 'CUDA error: invalid device ordinal'}
