version: 1

environments:
  tensorflow:
    packages:
      tensorflow-cpu: [2.5.3, 2.6.0, 2.9.1, latest] # tf-add-float64 begins in 2.6.0, and was reported on 2.9

  paddle: # both bugs turn on the number of devices; the reported 1.5 has left the index
    python: "3.7"
    packages: {paddlepaddle: 1.8.5}
    apt: [libglib2.0-0, libsm6, libxext6, libxrender1] # for OpenCV, which it imports
    devices: [cpu, cpu-x2]

  hip: # CPU builds, and Debian's HIP runtime; the abort ends in 1.13.0
    conda:
      pytorch: ["1.7.1 cpu*", "1.12.1 cpu*", "1.13.0 cpu*"]
    apt: [g++, libamdhip64-dev]
    devices: [rocm-none]

  torch:
    packages:
      torch: [1.12.1, latest]
      numpy: "*"
    devices: [cpu, cuda-none, emulated, cuda]

  # NOT YET RUN. The reporter's own wheel, which only PyTorch's index for ROCm 3.8 has.
  # Put that index's address in TORCH_INDEX, then: repro run --profile rocm-wheel
  rocm-wheel:
    default: false
    python: "3.8"
    index: ["${TORCH_INDEX}"]
    packages: {torch: 1.7.1+rocm3.8}
    devices: [rocm-none]

profiles:
  quick: # the fewest, smallest cells that run all five cases
    - {environment: tensorflow, packages: {tensorflow: "==2.6.0"}}
    - {environment: paddle, device: cpu-x2}
    - {environment: hip, packages: {torch: "==1.7.1"}}
    # None of those three was built for Arm.
    - {environment: torch, packages: {torch: "==1.12.1"}, device: cpu, platform: linux-aarch64}
  rocm-wheel:
    - {environment: rocm-wheel}
