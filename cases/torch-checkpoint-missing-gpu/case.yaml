version: 1
title: A checkpoint was saved from a GPU that this machine lacks
notes: |
  A common mistake, written for this project. The error is torch's own.
  The checkpoint is made here, and labelled as a machine with one more GPU would label it.
needs:
  - {packages: {torch: ">=1.13"}, device: {kind: cuda, count: ">=1"}}
  # Older wheels have no kernels for newer GPUs, which is torch-wheel-too-old.
  - {packages: {torch: "*"}, device: {kind: cuda, count: ">=1", capability: "<8"}}
checks:
  test_checkpoint.py::test_mistake:
    expect:
      - fails: {type: RuntimeError, pattern: 'Attempting to deserialize object on CUDA device \d+ but'}
