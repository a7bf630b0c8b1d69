version: 1
title: A forked DataLoader worker uses CUDA, which its parent has started
notes: |
  A common mistake, written for this project. The error is torch's own.
needs:
  - {packages: {torch: ">=1.13"}, device: {kind: cuda, count: ">=1"}}
  # Older wheels have no kernels for newer GPUs, which is torch-wheel-too-old.
  - {packages: {torch: "*"}, device: {kind: cuda, count: ">=1", capability: "<8"}}
checks:
  test_fork.py::test_mistake:
    expect:
      - fails: {type: RuntimeError, message: Cannot re-initialize CUDA in forked subprocess}
