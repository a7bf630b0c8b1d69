/* A library of its own, copied under the name of each NVIDIA library that an environment lacks.
 *
 * It holds the few functions that are otherwise left to the vendor. It is linked against the emulator,
 * where dlsym finds all the rest. */
#include "emulator.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int major, minor, patch;
} Version;

typedef struct {
    const char *name;
    int series;
} Search;

static int read_series(struct dl_phdr_info *library, size_t size, void *data) {
    Search *search = data;
    const char *name = strstr(library->dlpi_name, search->name);
    if (name) search->series = atoi(name + strlen(search->name));
    return name != NULL;
}

/* The number that ends a loaded library's name. Not this copy's own: every copy defines every function, and
 * a linked caller gets whichever was loaded first. */
static int series_of(const char *name, int otherwise) {
    Search search = {name, otherwise};
    dl_iterate_phdr(read_series, &search);
    return search.series;
}

/* The last of its series, since callers refuse one that is older than their own. */
static Version cudnn_version(void) {
    int major = series_of("/libcudnn.so.", 7);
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

API size_t cudnnGetCudartVersion(void) {
    int cudaRuntimeGetVersion(int *), version;
    cudaRuntimeGetVersion(&version);
    return version;
}

API void cudnnGetLastErrorString(char *text, size_t size) {
    if (size) *text = 0;
}

API int cublasGetProperty(int which, int *value) {
    *value = which == 0 ? series_of("/libcublas.so.", 10) : 0;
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
