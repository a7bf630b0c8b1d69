version: 1
title: A replay buffer is moved to the GPU whole
notes: |
  A common mistake, written for this project. The error is torch's own.
  The buffer is sized by the GPU, so the case fails alike on a small one and on a large one.
needs:
  - {packages: {torch: ">=1.13"}, device: {kind: cuda, count: ">=1"}}
  # Older wheels have no kernels for newer GPUs, which is torch-wheel-too-old.
  - {packages: {torch: "*"}, device: {kind: cuda, count: ">=1", capability: "<8"}}
checks:
  test_memory.py::test_mistake:
    expect:
      - fails: {message: CUDA out of memory}
