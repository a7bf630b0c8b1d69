"""The device that a report states or implies."""

import re
from dataclasses import dataclass

from repro_matrix.issue.text.mentions import quoted
from repro_matrix.spec.device import Device, DeviceKind

MAX_GPUS = 8
CARDS = r"GeForce|Tesla [A-Z]|Quadro|[RG]TX ?A?\d{3,4}|\b[AHV][12]00\b"
ROCM = re.compile(
    r"\+rocm\d|hipError|HIP error|ROCM used to build PyTorch: \d|tensorflow.rocm|HIP out of|ROCm \d"
)
NO_DEVICE = re.compile(
    r"ErrorNoDevice|ERROR_NO_DEVICE|No (CUDA|HIP) GPUs are available|no (CUDA|ROCm)-capable device"
    r"|Found no NVIDIA driver|cuda\.is_available\(\) is False"
)
USES_GPU = re.compile(
    r"(?<![a-z])(cuda|cudnn|cublas|nccl)|/(device:)?gpu:\d|[\"']gpu(:\d)?[\"']|DataParallel", re.IGNORECASE
)
HAS_GPU = re.compile(
    rf"CUDA available: True|CUDAPlace|(Cuda|Gpu)Device\(|cuda\(id=|{CARDS}"
    r"|\b(on|using|with) (the |a |my )?GPU\b|在GPU上"
)
HAS_NONE = re.compile(r"CUDA available: False")
NUMBERS = {
    "two": 2,
    "dual": 2,
    "multi": 2,
    "multiple": 2,
    "several": 2,
    "four": 4,
    "eight": 8,
    "多": 2,
    "双": 2,
}
COUNTS = (
    re.compile(r"number of CUDAPlace\b.{0,60}? is (\d{1,2})\b"),
    re.compile(r"devices \((\d{1,2}) total.{0,20}\[(?:cuda|gpu)", re.IGNORECASE),
    re.compile(rf"(?<![\w.:-])(\d) ?[x×]? ?(?:NVIDIA )?(?:GPUs\b|{CARDS})", re.ASCII),
    re.compile(rf"({'|'.join(NUMBERS)})[ -]?(?:gpus?\b|卡)", re.IGNORECASE),
)
MEMORY = re.compile(r"([\d.]{1,8}) GiB total capacity|total capaci?ty of ([\d.]{1,8}) GiB")


@dataclass(frozen=True)
class Hint:
    device: Device
    evidence: str = ""
    """Empty where nothing speaks of a GPU."""
    matters: bool = False
    """Whether the script or the failure involves it. Otherwise the machine merely had one."""


def _count(text: str, failure: str, script: str) -> tuple[int, str]:
    if listed := re.findall(r"(?m)^(?:GPU models and configuration: )?[ \t]{0,8}GPU (\d{1,2}): ", text):
        return max(map(int, listed)) + 1, "the list of GPUs"
    for pattern in COUNTS:
        if found := pattern.search(text):
            return NUMBERS.get(found[1].lower()) or int(found[1]), quoted(found[0])
    ordinals = [] if "ordinal" in failure else re.findall(r"(?i)(?:cuda|gpu):(\d)\b", f"{failure}\n{script}")
    return (int(max(ordinals)) + 1, f"device {max(ordinals)} is used") if ordinals else (1, "")


def find_device(text: str, failure: str, script: str) -> Hint:
    rocm = ROCM.search(text)
    kind: DeviceKind = "rocm" if rocm else "cuda"
    used = USES_GPU.search(f"{failure}\n{script}") or ROCM.search(failure)
    count, counted = _count(text, failure, script)
    if absent := NO_DEVICE.search(failure) or (used and HAS_NONE.search(text)):
        return Hint(Device(f"{kind}-none", kind, 0), quoted(absent[0]), True)
    sign = used or HAS_GPU.search(text) or rocm
    if HAS_NONE.search(text) or not (sign or counted):
        return Hint(Device("cpu", "cpu"))
    count = max(1, min(count, MAX_GPUS))
    name = f"{kind}-x{count}" if count > 1 else kind
    evidence = counted if count > 1 or not sign else quoted(sign[0])
    total = MEMORY.search(failure)
    size = total and re.fullmatch(r"[1-9]\d{0,2}(\.\d+)?", total[1] or total[2])
    architecture = re.search(r"CUDA capability sm_([1-9]\d?)(\d)\b", text)
    if kind == "cuda" and (size or architecture):
        memory = int(float(size[0]) * 2**10) * 2**20 if size else None
        capability = f"{architecture[1]}.{architecture[2]}" if architecture else None
        evidence += f"; {count} × " + ", ".join(filter(None, [size and f"{size[0]} GiB", capability]))
        return Hint(Device("reported-gpu", kind, count, False, memory, capability), evidence, bool(used))
    return Hint(Device(name, kind, count), evidence, bool(used))
