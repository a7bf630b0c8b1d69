version: 1
title: A ROCm build of torch aborts in the first backward() when there is no AMD GPU
source: https://github.com/Unity-Technologies/ml-agents/issues/5459
notes: |
  Autograd asks every backend for its device count, even for CPU tensors. Up to 1.12.1, HIP's deviceCount() is
  noexcept and throws on hipErrorNoDevice, so the process aborts. The fixes are torch 1.13.0, or a build without ROCm.
  On a CPU build, the check compiles that release's own HIP guard header against Debian's HIP runtime, and registers
  it as a ROCm build does. Real: the autograd engine, the faulty source, the runtime and the missing device.
  Not real: the ROCm binary. On a real ROCm wheel nothing is compiled; that has not been run yet.
  HIP runtimes newer than Debian 12's word the error differently.
needs: {packages: {torch: "*"}, device: rocm-none}
timeout: 300 # it compiles C++
checks:
  test_backward.py::test_as_reported:
    expect:
      - when: {packages: {torch: "<1.13"}}
        fails: {signal: SIGABRT, pattern: '(?s)HIP error: hipErrorNoDevice.*deviceCount'}
