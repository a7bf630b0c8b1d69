/* Which CUDA runtime a wheel was built for. Several structures changed under one function's name. */
#include "emulator.h"

#include <link.h>
#include <stdio.h>
#include <string.h>

/* For a runtime that is linked statically, and so has no file name. */
static int linked_version = 10020;

void note_linked_function(const char *name) {
    if (!strcmp(name, "cudaCtxResetPersistingL2Cache")) linked_version = 11000;
}

/* From names such as libcudart.so.12 and libcudart-80664282.so.10.2. */
static int read_name(struct dl_phdr_info *library, size_t size, void *version) {
    const char *name = strstr(library->dlpi_name, "/libcudart");
    const char *suffix = name ? strstr(name, ".so.") : NULL;
    int major, minor = 0;
    if (!suffix || sscanf(suffix, ".so.%d.%d", &major, &minor) < 1) return false;
    *(int *)version = major * 1000 + minor * 10;
    return true;
}

int runtime_version(void) {
    int version = linked_version;
    dl_iterate_phdr(read_name, &version);
    return version;
}

API Status cudaRuntimeGetVersion(int *version) {
    *version = runtime_version();
    return SUCCESS;
}

/* The last driver of the runtime's series, so that it is never too old. */
API Status cudaDriverGetVersion(int *version) {
    *version = runtime_version() / 1000 * 1000 + 90;
    return SUCCESS;
}
ALIAS(cuDriverGetVersion, cudaDriverGetVersion);
