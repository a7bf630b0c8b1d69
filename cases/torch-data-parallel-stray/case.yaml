version: 1
title: A tensor that is a plain attribute stays on the first GPU under DataParallel
notes: |
  A common mistake, written for this project. The error is torch's own.
needs:
  - {packages: {torch: ">=1.13"}, device: {kind: cuda, count: ">=2"}}
  # Older wheels have no kernels for newer GPUs, which is torch-wheel-too-old.
  - {packages: {torch: "*"}, device: {kind: cuda, count: ">=2", capability: "<8"}}
checks:
  test_stray.py::test_mistake:
    expect:
      - fails:
          type: RuntimeError
          pattern: '(?s)in replica 1 on device 1.*Expected all tensors to be on the same device'
