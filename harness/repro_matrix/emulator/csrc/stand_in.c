/* A library of its own, copied under the name of each NVIDIA library that an environment lacks.
 *
 * It holds the few functions that are otherwise left to the vendor. It is linked against the emulator,
 * where dlsym finds all the rest. */
#include "emulator.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int major, minor, patch;
} Version;

/* The number after ".so." in the name that this copy was given. */
static int own_series(int otherwise) {
    Dl_info self;
    const char *suffix = dladdr(own_series, &self) ? strstr(basename(self.dli_fname), ".so.") : NULL;
    return suffix ? atoi(suffix + strlen(".so.")) : otherwise;
}

/* The last of its series, since callers refuse one that is older than their own. */
static Version cudnn_version(void) {
    int major = own_series(7);
    return major == 7 ? (Version){7, 6, 5} : major == 8 ? (Version){8, 9, 7} : (Version){major, 99, 0};
}

API size_t cudnnGetVersion(void) {
    Version version = cudnn_version();
    return version.major * (version.major < 9 ? 1000 : 10000) + version.minor * 100 + version.patch;
}

API int cudnnGetProperty(int which, int *value) {
    Version version = cudnn_version();
    *value = which == 0 ? version.major : which == 1 ? version.minor : version.patch;
    return SUCCESS;
}

API int cublasGetProperty(int which, int *value) {
    *value = which == 0 ? own_series(10) : 0;
    return SUCCESS;
}

API int ncclGetVersion(int *version) {
    *version = 2708;
    return SUCCESS;
}

API const char *cudnnGetErrorString(int status) { return "this call is not emulated"; }
ALIAS(cublasGetStatusString, cudnnGetErrorString);
ALIAS(cusparseGetErrorString, cudnnGetErrorString);
ALIAS(ncclGetErrorString, cudnnGetErrorString);
ALIAS(nvmlErrorString, cudnnGetErrorString);
