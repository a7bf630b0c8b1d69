version: 1
title: Submodules kept in a plain list stay on the CPU when their model moves to a GPU
source: https://github.com/abaisero/asym-rlpo
notes: |
  The mistake is the project's, not torch's, so no release fixes it; nn.ModuleList does. The model here is a small
  one of the same shape. With a GPU, torch raises the reporter's error; the newest releases word it differently.
  With no GPU visible, the thread's workaround, the same code passes. On a CPU the mistake is silent, but it can be
  seen: the CNN's parameters are not registered. That failure is this case's own assertion.
needs:
  - {packages: {torch: ">=1.13"}}
  # Older wheels have no kernels for newer GPUs, which is torch-wheel-too-old.
  - {packages: {torch: "*"}, device: [{kind: [cpu, rocm]}, {count: 0}, {capability: "<8"}]}
checks:
  test_placement.py::test_cnn_is_registered:
    needs: {device: [{kind: cpu}, {count: 0}]}
    expect:
      - fails: {type: AssertionError, message: parameters are not registered}
  test_placement.py::test_as_reported:
    needs: {device: {kind: cuda}}
    expect:
      - when: {device: {count: ">=1"}, packages: {torch: "<2.15"}}
        fails: &as_reported
          type: RuntimeError
          message: Input type (torch.cuda.FloatTensor) and weight type (torch.FloatTensor) should be the same
      - when: {device: {count: ">=1"}} # by 2.16.0, a check of the device comes before that of the type
        fails: [*as_reported, {type: RuntimeError, message: "on the same device, but got weight is on cpu"}]
