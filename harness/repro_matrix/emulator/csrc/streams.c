/* Handles, streams and events. All work is finished as soon as it is asked for. */
#include "emulator.h"

#include <stdlib.h>

int make_handle(Handle *handle) {
    *handle = calloc(1, HANDLE_SIZE);
    return SUCCESS;
}

int free_handle(Handle handle) {
    if ((uintptr_t)handle >= HANDLE_SIZE) free(handle); /* small numbers name the default streams */
    return SUCCESS;
}

API Status cudaDeviceSynchronize(void) { return synchronise(); }
ALIAS(cuCtxSynchronize, cudaDeviceSynchronize);

API Status cudaStreamSynchronize(Stream stream) { return synchronise(); }
ALIAS(cuCtxSynchronize_v2, cudaStreamSynchronize);
ALIAS(cuStreamSynchronize, cudaStreamSynchronize);
ALIAS(cudaStreamQuery, cudaStreamSynchronize);
ALIAS(cuStreamQuery, cudaStreamSynchronize);
ALIAS(cudaEventSynchronize, cudaStreamSynchronize);
ALIAS(cuEventSynchronize, cudaStreamSynchronize);
ALIAS(cudaEventQuery, cudaStreamSynchronize);
ALIAS(cuEventQuery, cudaStreamSynchronize);

API Status cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
    return SUCCESS;
}
ALIAS(cuCtxGetStreamPriorityRange, cudaDeviceGetStreamPriorityRange);

API Status cudaStreamGetPriority(Stream stream, int *priority) {
    *priority = 0;
    return SUCCESS;
}

/* Graphs are not emulated, so nothing is ever being captured. Later forms add only optional outputs. */
API Status cudaStreamIsCapturing(Stream stream, int *capturing) {
    *capturing = false;
    return SUCCESS;
}
ALIAS(cuStreamIsCapturing, cudaStreamIsCapturing);
ALIAS(cudaStreamGetCaptureInfo, cudaStreamIsCapturing);
ALIAS(cudaStreamGetCaptureInfo_v2, cudaStreamIsCapturing);
ALIAS(cudaStreamGetCaptureInfo_v3, cudaStreamIsCapturing);

API Status cudaStreamAddCallback(Stream stream, void (*callback)(Stream, Status, void *), void *data,
                                 unsigned flags) {
    callback(stream, SUCCESS, data);
    return SUCCESS;
}
ALIAS(cuStreamAddCallback, cudaStreamAddCallback);

API Status cudaLaunchHostFunc(Stream stream, void (*function)(void *), void *data) {
    function(data);
    return SUCCESS;
}
ALIAS(cuLaunchHostFunc, cudaLaunchHostFunc);

API Status cudaEventElapsedTime(float *milliseconds, Handle start, Handle end) {
    unsigned char invented; /* never NaN, which would stop a framework from choosing an algorithm */
    invent("the time that work on the GPU took", &invented, sizeof invented);
    *milliseconds = 1 + invented;
    return SUCCESS;
}
ALIAS(cudaEventElapsedTime_v2, cudaEventElapsedTime);
ALIAS(cuEventElapsedTime, cudaEventElapsedTime);
ALIAS(cuEventElapsedTime_v2, cudaEventElapsedTime);
