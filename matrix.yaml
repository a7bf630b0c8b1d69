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

  paddle-gpu: # real GPUs would also need CUDA 10's libraries, which this wheel does not bring
    python: "3.7"
    packages: {paddlepaddle-gpu: 1.8.5.post107}
    apt: [libglib2.0-0, libsm6, libxext6, libxrender1]
    devices: [emulated, emulated-x2]

  hip: # CPU builds, and Debian's HIP runtime; the abort ends in 1.13.0
    conda:
      pytorch: ["1.7.1 cpu*", "1.12.1 cpu*", "1.13.0 cpu*"]
    apt: [g++, libamdhip64-dev]
    devices: [rocm-none]

  torch:
    packages:
      torch: [1.12.1, latest]
      numpy: "*"
    devices: [cpu, cuda-none, emulated, emulated-x2, small-gpu, ampere, cuda, cuda-x2]

  # NOT YET RUN. The reporter's own wheel, which only PyTorch's index for ROCm 3.8 has.
  # Put that index's address in TORCH_INDEX, then: repro run --profile rocm-wheel
  rocm-wheel:
    default: false
    python: "3.8"
    index: ["${TORCH_INDEX}"]
    packages: {torch: 1.7.1+rocm3.8}
    devices: [rocm-none]

devices:
  small-gpu: {kind: cuda, emulated: true, memory: 2GiB}
  ampere: {kind: cuda, emulated: true, capability: "8.6"} # too new for torch 1.12.1

profiles:
  quick: # for each of the five founding bugs, one cell that reproduces it and one that does not
    - {environment: tensorflow, packages: {tensorflow: ">=2.5.3,<=2.6.0"}}
    - {environment: paddle}
    - {environment: hip, packages: {torch: "!=1.12.1"}}
    - {environment: torch, packages: {torch: "==1.12.1"}, device: [emulated, cuda-none]}
    # None of those can run on Arm.
    - {environment: torch, packages: {torch: "==1.12.1"}, device: cpu, platform: linux-aarch64}
  gpu: # emulated GPUs beside real ones
    - {environment: torch, device: [emulated, emulated-x2, cuda, cuda-x2]}
  rocm-wheel:
    - {environment: rocm-wheel}
