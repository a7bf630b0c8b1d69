/* Which devices are visible, which one is current, and their contexts. */
#include "emulator.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    int physical;
    atomic_bool active;
} Context;

static Context contexts[MAX_DEVICES];
static int visible;
static pid_t owner;
static _Thread_local int current;

/* As the driver reads CUDA_VISIBLE_DEVICES: once, in order, and up to the first invalid entry. */
static void start(void) {
    const char *listed = getenv("CUDA_VISIBLE_DEVICES");
    owner = getpid();
    while (visible < settings.count) {
        char *end = NULL;
        long index = listed ? strtol(listed, &end, 10) : visible;
        if (listed && (end == listed || index < 0 || index >= settings.count)) break;
        contexts[visible++].physical = index;
        if (listed && *end != ',') break;
        if (listed) listed = end + 1;
    }
}

Status require_driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (!visible) return fail(NO_DEVICE);
    return owner == getpid() ? SUCCESS : fail(INITIALIZATION_ERROR); /* CUDA does not survive a fork */
}

Status require_device(int ordinal) {
    TRY(require_driver());
    return ordinal >= 0 && ordinal < visible ? SUCCESS : fail(INVALID_DEVICE);
}

Status enter_context(void) {
    TRY(require_driver());
    contexts[current].active = true;
    return SUCCESS;
}

int current_device(void) { return current; }

int physical_index(int ordinal) { return contexts[ordinal].physical; }

void *context_of(int ordinal) { return &contexts[ordinal]; }

API Status cuInit(unsigned flags) { return require_driver(); }

API Status cudaGetDeviceCount(int *count) {
    *count = 0;
    TRY(require_driver());
    *count = visible;
    return SUCCESS;
}
ALIAS(cuDeviceGetCount, cudaGetDeviceCount);

API Status cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return require_device(ordinal);
}

API Status cudaGetDevice(int *ordinal) {
    *ordinal = current;
    return require_driver();
}
ALIAS(cuCtxGetDevice, cudaGetDevice);

API Status cudaSetDevice(int ordinal) {
    TRY(require_device(ordinal));
    current = ordinal;
    return enter_context();
}

API Status cudaDeviceCanAccessPeer(int *can, int ordinal, int peer) {
    TRY(require_device(ordinal));
    TRY(require_device(peer));
    *can = ordinal != peer;
    return SUCCESS;
}
ALIAS(cuDeviceCanAccessPeer, cudaDeviceCanAccessPeer);

API Status cuDevicePrimaryCtxRetain(Context **context, int ordinal) {
    TRY(require_device(ordinal));
    *context = &contexts[ordinal];
    contexts[ordinal].active = true;
    return SUCCESS;
}

API Status cuDevicePrimaryCtxGetState(int ordinal, unsigned *flags, int *active) {
    *flags = 0;
    *active = ordinal >= 0 && ordinal < visible && contexts[ordinal].active;
    return SUCCESS;
}

API Status cuCtxGetCurrent(Context **context) {
    *context = contexts[current].active ? &contexts[current] : NULL;
    return SUCCESS;
}

API Status cuCtxSetCurrent(Context *context) {
    if (context) current = context - contexts;
    return SUCCESS;
}

/* NVML ignores CUDA_VISIBLE_DEVICES, and does not start the driver. torch counts with it before a fork. */
API int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = settings.count;
    return SUCCESS;
}

API int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, Handle *device) {
    *device = contexts;
    return SUCCESS;
}

API int nvmlDeviceGetComputeRunningProcesses(Handle device, unsigned *count, void *processes) {
    *count = 0;
    return SUCCESS;
}
