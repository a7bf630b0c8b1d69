version: 1
title: A recurrent policy's first hidden state is made on the CPU
notes: |
  A common mistake, written for this project. The error is torch's own.
needs:
  - {packages: {torch: ">=1.13"}, device: {kind: cuda, count: ">=1"}}
  # Older wheels have no kernels for newer GPUs, which is torch-wheel-too-old.
  - {packages: {torch: "*"}, device: {kind: cuda, count: ">=1", capability: "<8"}}
checks:
  test_hidden.py::test_mistake:
    expect:
      - fails: {type: RuntimeError, message: Input and hidden tensors are not at the same device}
