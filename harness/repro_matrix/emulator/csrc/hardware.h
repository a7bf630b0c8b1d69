/* The emulated GPU's fixed figures, which are those of a Turing card. */
#pragma once

#define DEVICE_NAME "Emulated GPU"

enum {
    PROCESSORS = 40,
    WARP_SIZE = 32,
    THREADS_PER_BLOCK = 1024,
    THREADS_PER_PROCESSOR = 1024,
    BLOCKS_PER_PROCESSOR = 16,
    MAX_BLOCK_Z = 64,
    MAX_GRID_YZ = 65535,
    REGISTERS = 65536,
    SHARED_PER_BLOCK = 48 << 10,
    SHARED_PER_PROCESSOR = 64 << 10,
    CONSTANT_MEMORY = 64 << 10,
    L2_SIZE = 4 << 20,
    TEXTURE_ALIGNMENT = 512,
    BUS_WIDTH = 256,
    COPY_ENGINES = 2,
    CLOCK_KHZ = 1590000,
    MEMORY_CLOCK_KHZ = 5001000,
};
