version: 1
title: A wheel has no kernels for a GPU that is newer than it
notes: |
  A common mistake, written for this project. The error is CUDA's own. Up to 1.12.1, the index's default wheels were
  built with CUDA 10.2, which ends at capability 7.5. Builds such as +cu113 have more, and this case does not cover them.
  One fix is a newer wheel. The other, in test_fixed, is to use the GPU only if the wheel has kernels for it.
needs: # where the answer is known: the wheels in between are too old for some of the newest GPUs
  - {packages: {torch: ">=1.7"}, device: {kind: cuda, count: ">=1", capability: "<9"}}
  - {packages: {torch: [">=1.7,<1.13", ">=2.8"]}, device: {kind: cuda, count: ">=1"}}
checks:
  test_kernels.py::test_mistake:
    expect:
      - when: {packages: {torch: "<1.13"}, device: {capability: ">=8"}}
        fails: {type: RuntimeError, message: no kernel image is available for execution on the device}
