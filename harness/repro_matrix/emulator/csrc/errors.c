/* The last error, and each error's name and text. Frameworks quote these, so they are CUDA's own. */
#include "emulator.h"

typedef struct {
    Status status;
    const char *runtime_name, *driver_name, *text;
} Error;

static const Error ERRORS[] = {
    {SUCCESS, "cudaSuccess", "CUDA_SUCCESS", "no error"},
    {INVALID_VALUE, "cudaErrorInvalidValue", "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {OUT_OF_MEMORY, "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {INITIALIZATION_ERROR, "cudaErrorInitializationError", "CUDA_ERROR_NOT_INITIALIZED",
     "initialization error"},
    {INVALID_CONFIGURATION, "cudaErrorInvalidConfiguration", "CUDA_ERROR_INVALID_VALUE",
     "invalid configuration argument"},
    {NO_DEVICE, "cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {INVALID_DEVICE, "cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {NO_KERNEL_IMAGE, "cudaErrorNoKernelImageForDevice", "CUDA_ERROR_NO_BINARY_FOR_GPU",
     "no kernel image is available for execution on the device"},
    {ASSERTION, "cudaErrorAssert", "CUDA_ERROR_ASSERT", "device-side assert triggered"},
    {NOT_SUPPORTED, "cudaErrorNotSupported", "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
};

static _Thread_local Status last;
/* As on a GPU, nothing clears these. */
static _Atomic bool assertion_failed, assertion_reported;

static const Error *find(Status status) {
    static const Error unknown = {999, "cudaErrorUnknown", "CUDA_ERROR_UNKNOWN", "unknown error"};
    for (size_t i = 0; i < COUNT_OF(ERRORS); i++)
        if (ERRORS[i].status == status) return &ERRORS[i];
    return &unknown;
}

Status fail(Status status) { return last = status; }

API void repro_fail_assertion(void) { assertion_failed = true; }

bool has_failed_assertion(void) { return assertion_failed; }

Status require_no_assertion(void) { return assertion_reported ? fail(ASSERTION) : SUCCESS; }

Status synchronise(void) {
    if (assertion_failed) assertion_reported = true;
    return require_no_assertion();
}

API Status cudaPeekAtLastError(void) { return assertion_reported ? ASSERTION : last; }

API Status cudaGetLastError(void) {
    Status status = cudaPeekAtLastError();
    last = SUCCESS;
    return status;
}

API const char *cudaGetErrorString(Status status) { return find(status)->text; }

API const char *cudaGetErrorName(Status status) { return find(status)->runtime_name; }

API Status cuGetErrorString(Status status, const char **text) {
    *text = find(status)->text;
    return SUCCESS;
}

API Status cuGetErrorName(Status status, const char **name) {
    *name = find(status)->driver_name;
    return SUCCESS;
}
