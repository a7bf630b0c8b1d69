/* Finding the emulator's functions by name. A name that is newer than the symbol table gets a function
 * made on the spot, so that no call ever reaches the vendor's code, or crashes, unrecorded. */
#include "emulator.h"
#include "redirect.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* x86-64 code for `return gap(name)`. */
typedef struct __attribute__((packed)) {
    uint8_t load_rdi[2];
    const char *name;
    uint8_t load_rax[2];
    int (*function)(const char *);
    uint8_t jump_rax[2];
} GapCall;

enum { CALLS_PER_MAPPING = 4096 };

static void *new_gap_call(const char *name) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static GapCall *next, *end;
    pthread_mutex_lock(&mutex);
    if (next == end) {
        int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
        next = mmap(NULL, CALLS_PER_MAPPING * sizeof *next, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (next == MAP_FAILED) {
            gap("the emulator's own code, as this system forbids making any");
            abort();
        }
        end = next + CALLS_PER_MAPPING;
    }
    GapCall *call = next++;
    pthread_mutex_unlock(&mutex);
    *call = (GapCall){{0x48, 0xBF}, strdup(name), {0x48, 0xB8}, gap, {0xFF, 0xE0}};
    return call;
}

void *own_function(const char *name) {
    static void *_Atomic self;
    if (!self) self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *function = dlsym(self, name);
    if (!function) dlerror(); /* or the program's own next dlerror() would report ours */
    return function;
}

void *stand_in_for(const char *name) {
    void *function = own_function(name);
    return function ? function : new_gap_call(name);
}

/* These are asked for a driver function without its version's suffix. */

API Status cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
    char second[256];
    snprintf(second, sizeof second, "%s_v2", name);
    bool has_second = own_function(second) && (strcmp(name, "cuGetProcAddress") || version >= 12000);
    *function = stand_in_for(has_second ? second : name);
    return SUCCESS;
}

API Status cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *result) {
    if (result) *result = SUCCESS;
    return cuGetProcAddress(name, function, version, flags);
}
ALIAS(cudaGetDriverEntryPointByVersion, cuGetProcAddress_v2);

API Status cudaGetDriverEntryPoint(const char *name, void **function, uint64_t flags, int *result) {
    int version = runtime_version();
    return cuGetProcAddress_v2(name, function, version, flags, version >= 12000 ? result : NULL);
}

/* NVIDIA's private interface. Only a copy of their code that could not be redirected asks for it. */
API Status cuGetExportTable(const void **table, const void *id) {
    Dl_info caller = {.dli_fname = "?"};
    char call[256];
    dladdr(__builtin_return_address(0), &caller);
    /* The run-time compiler looks for the driver's cache, and does without. */
    if (strstr(caller.dli_fname, "/libnvrtc")) return NOT_SUPPORTED;
    snprintf(call, sizeof call, "cuGetExportTable, from the CUDA code inside %s", basename(caller.dli_fname));
    return gap(call);
}
