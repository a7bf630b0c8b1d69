"""A replay buffer that is half as large again as the GPU's memory."""

import torch

FRAME_BYTES = 84 * 84 * 4
FRAMES = torch.cuda.get_device_properties(0).total_memory * 3 // 2 // FRAME_BYTES


def frames_on_gpu(count):
    return torch.empty(count, FRAME_BYTES, dtype=torch.uint8, device="cuda")


def test_mistake():
    assert len(frames_on_gpu(FRAMES)) == FRAMES


def test_fixed():
    batches = [min(4096, FRAMES - start) for start in range(0, FRAMES, 4096)]
    assert sum(len(frames_on_gpu(size)) for size in batches) == FRAMES
