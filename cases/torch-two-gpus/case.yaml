version: 1
title: An operation is given tensors that are on two GPUs
notes: |
  A common mistake, written for this project. The error is torch's own.
needs:
  - {packages: {torch: ">=1.13"}, device: {kind: cuda, count: ">=2"}}
  # Older wheels have no kernels for newer GPUs, which is torch-wheel-too-old.
  - {packages: {torch: "*"}, device: {kind: cuda, count: ">=2", capability: "<8"}}
checks:
  test_two_gpus.py::test_mistake:
    expect:
      - fails: {type: RuntimeError, message: Expected all tensors to be on the same device}
