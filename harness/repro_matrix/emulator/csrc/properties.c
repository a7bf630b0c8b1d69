/* What a device says about itself. */
#include "emulator.h"
#include "hardware.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    unsigned char bytes[16];
} Uuid;

static int bus_of(int ordinal) { return physical_index(ordinal) + 1; }

static Uuid uuid_of(int ordinal) {
    Uuid uuid = {{bus_of(ordinal), settings.capability}};
    memcpy(uuid.bytes + 8, &settings.memory, sizeof settings.memory);
    return uuid;
}

#define SERIES 10
#define FILL fill_for_10
#include "properties_layout.h"
#define SERIES 11
#define FILL fill_for_11
#include "properties_layout.h"
#define SERIES 13
#define FILL fill_for_13
#include "properties_layout.h"

/* CUDA 12 and 13 add fields at the end, for features that the emulator lacks. */
enum { SIZE_IN_12 = 1032, SIZE_IN_13 = 1008 };

API Status cudaGetDeviceProperties_v2(void *properties, int ordinal) {
    TRY(require_device(ordinal));
    fill_for_11(memset(properties, 0, SIZE_IN_12), ordinal);
    return SUCCESS;
}

API Status cudaGetDeviceProperties(void *properties, int ordinal) {
    TRY(require_device(ordinal));
    int series = runtime_version() / 1000;
    if (series >= 13) fill_for_13(memset(properties, 0, SIZE_IN_13), ordinal);
    else if (series >= 11) fill_for_11(properties, ordinal);
    else fill_for_10(properties, ordinal);
    return SUCCESS;
}

/* By cudaDeviceAttr. Those left out are features that the emulator lacks, and so read 0. */
static int attribute_of(int attribute, int ordinal) {
    switch (attribute) {
    case 1:  /* MaxThreadsPerBlock */
    case 2:  /* MaxBlockDimX */
    case 3:  /* MaxBlockDimY */ return THREADS_PER_BLOCK;
    case 4:  /* MaxBlockDimZ */ return MAX_BLOCK_Z;
    case 5:  /* MaxGridDimX */
    case 11: /* MaxPitch */ return INT32_MAX;
    case 6:  /* MaxGridDimY */
    case 7:  /* MaxGridDimZ */ return MAX_GRID_YZ;
    case 8:  /* MaxSharedMemoryPerBlock */ return SHARED_PER_BLOCK;
    case 9:  /* TotalConstantMemory */ return CONSTANT_MEMORY;
    case 10: /* WarpSize */ return WARP_SIZE;
    case 12: /* MaxRegistersPerBlock */
    case 82: /* MaxRegistersPerMultiprocessor */ return REGISTERS;
    case 13: /* ClockRate */ return CLOCK_KHZ;
    case 14: /* TextureAlignment */ return TEXTURE_ALIGNMENT;
    case 15: /* GpuOverlap */
    case 19: /* CanMapHostMemory */
    case 31: /* ConcurrentKernels */
    case 41: /* UnifiedAddressing */
    case 78: /* StreamPrioritiesSupported */
    case 102: /* VirtualMemoryManagementSupported */ return true;
    case 16: /* MultiProcessorCount */ return PROCESSORS;
    case 33: /* PciBusId */ return bus_of(ordinal);
    case 36: /* MemoryClockRate */ return MEMORY_CLOCK_KHZ;
    case 37: /* GlobalMemoryBusWidth */ return BUS_WIDTH;
    case 38: /* L2CacheSize */ return L2_SIZE;
    case 39: /* MaxThreadsPerMultiProcessor */ return THREADS_PER_PROCESSOR;
    case 40: /* AsyncEngineCount */ return COPY_ENGINES;
    case 75: /* ComputeCapabilityMajor */ return settings.capability / 10;
    case 76: /* ComputeCapabilityMinor */ return settings.capability % 10;
    case 81: /* MaxSharedMemoryPerMultiprocessor */
    case 97: /* MaxSharedMemoryPerBlockOptin */ return SHARED_PER_PROCESSOR;
    case 106: /* MaxBlocksPerMultiprocessor */ return BLOCKS_PER_PROCESSOR;
    default: return 0;
    }
}

API Status cudaDeviceGetAttribute(int *value, int attribute, int ordinal) {
    TRY(require_device(ordinal));
    *value = attribute_of(attribute, ordinal);
    return SUCCESS;
}
ALIAS(cuDeviceGetAttribute, cudaDeviceGetAttribute);

API Status cuDeviceComputeCapability(int *major, int *minor, int ordinal) {
    *major = settings.capability / 10;
    *minor = settings.capability % 10;
    return require_device(ordinal);
}

API Status cuDeviceGetName(char *name, int size, int ordinal) {
    snprintf(name, size, DEVICE_NAME);
    return require_device(ordinal);
}

API Status cuDeviceGetUuid(Uuid *uuid, int ordinal) {
    TRY(require_device(ordinal));
    *uuid = uuid_of(ordinal);
    return SUCCESS;
}
ALIAS(cuDeviceGetUuid_v2, cuDeviceGetUuid);

API Status cuDeviceTotalMem_v2(size_t *size, int ordinal) {
    *size = settings.memory;
    return require_device(ordinal);
}

API Status cudaDeviceGetPCIBusId(char *id, int size, int ordinal) {
    TRY(require_device(ordinal));
    snprintf(id, size, "0000:%02X:00.0", bus_of(ordinal));
    return SUCCESS;
}
ALIAS(cuDeviceGetPCIBusId, cudaDeviceGetPCIBusId);
