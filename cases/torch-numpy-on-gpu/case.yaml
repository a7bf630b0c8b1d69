version: 1
title: A tensor on a GPU is handed to NumPy
notes: |
  A common mistake, written for this project. The error is torch's own.
needs:
  - {packages: {torch: ">=1.13"}, device: {kind: cuda, count: ">=1"}}
  # Older wheels have no kernels for newer GPUs, which is torch-wheel-too-old.
  - {packages: {torch: "*"}, device: {kind: cuda, count: ">=1", capability: "<8"}}
checks:
  test_numpy.py::test_mistake:
    expect:
      - fails: {type: TypeError, message: "can't convert cuda:0 device type tensor to numpy"}
