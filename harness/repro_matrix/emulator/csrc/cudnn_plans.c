/* How cuDNN would run a convolution or a normalisation: always one way, which needs no workspace. */
#include "cudnn.h"

typedef struct {
    int algorithm, status;
    float milliseconds;
    size_t memory;
    int deterministic, math_type, reserved[3];
} Performance;

/* Algorithm 1 exists, and is deterministic, in all three directions. */
enum { ALGORITHM = 1 };

API int cudnnGetConvolutionForwardAlgorithm_v7(Handle dnn, Handle x, Handle w, Handle convolution, Handle y,
                                               int wanted, int *count, Performance *found) {
    *found = (Performance){.algorithm = ALGORITHM, .deterministic = true};
    *count = 1;
    return SUCCESS;
}
ALIAS(cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnnGetConvolutionForwardAlgorithm_v7);
ALIAS(cudnnGetConvolutionBackwardFilterAlgorithm_v7, cudnnGetConvolutionForwardAlgorithm_v7);

API int cudnnFindConvolutionForwardAlgorithmEx(Handle dnn, Handle x, void *x_data, Handle w, void *w_data,
                                               Handle convolution, Handle y, void *y_data, int wanted,
                                               int *count, Performance *found, void *workspace,
                                               size_t workspace_size) {
    skip("cudnnFindConvolutionAlgorithm");
    return cudnnGetConvolutionForwardAlgorithm_v7(dnn, x, w, convolution, y, wanted, count, found);
}
ALIAS(cudnnFindConvolutionBackwardDataAlgorithmEx, cudnnFindConvolutionForwardAlgorithmEx);
ALIAS(cudnnFindConvolutionBackwardFilterAlgorithmEx, cudnnFindConvolutionForwardAlgorithmEx);

API int cudnnGetConvolutionForwardAlgorithm(Handle dnn, Handle x, Handle w, Handle convolution, Handle y,
                                            int preference, size_t memory_limit, int *algorithm) {
    *algorithm = ALGORITHM;
    return SUCCESS;
}
ALIAS(cudnnGetConvolutionBackwardDataAlgorithm, cudnnGetConvolutionForwardAlgorithm);
ALIAS(cudnnGetConvolutionBackwardFilterAlgorithm, cudnnGetConvolutionForwardAlgorithm);

static int nothing(size_t *size) {
    *size = 0;
    return SUCCESS;
}

API int cudnnGetConvolutionForwardWorkspaceSize(Handle dnn, Handle x, Handle w, Handle convolution, Handle y,
                                                int algorithm, size_t *size) {
    return nothing(size);
}
ALIAS(cudnnGetConvolutionBackwardDataWorkspaceSize, cudnnGetConvolutionForwardWorkspaceSize);
ALIAS(cudnnGetConvolutionBackwardFilterWorkspaceSize, cudnnGetConvolutionForwardWorkspaceSize);

API int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(Handle dnn, int mode, int operations,
                                                                 Handle x, Handle z, Handle y, Handle scale,
                                                                 Handle activation, size_t *size) {
    return nothing(size);
}

API int cudnnGetBatchNormalizationBackwardExWorkspaceSize(Handle dnn, int mode, int operations, Handle x,
                                                          Handle y, Handle dy, Handle dz, Handle dx,
                                                          Handle scale, Handle activation, size_t *size) {
    return nothing(size);
}

API int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(Handle dnn, int mode, int operations,
                                                             Handle activation, Handle x, size_t *size) {
    return nothing(size);
}

/* Every stream is alike here, so the default one will do. */
API int cudnnGetStream(Handle dnn, Stream *stream) {
    *stream = NULL;
    return SUCCESS;
}

/* The graph API, of cuDNN 8 and later. */

API int cudnnBackendCreateDescriptor(int type, Handle *descriptor) { return make_handle(descriptor); }

API int cudnnBackendGetAttribute(Handle descriptor, int attribute, int type, int64_t room, int64_t *count,
                                 void *values) {
    enum {
        HEURISTIC_RESULTS = 202,
        CONFIGURATION_ENGINE = 300,
        CONFIGURATION_WORKSPACE_SIZE = 303,
        PLAN_CONFIGURATION = 401,
        PLAN_WORKSPACE_SIZE = 402,
        GRAPH_ENGINE_COUNT = 802,
        ENGINE_INDEX = 1301,
    };
    int64_t found = 1, *number = room ? values : NULL;
    switch (attribute) {
    case HEURISTIC_RESULTS:
    case CONFIGURATION_ENGINE:
    case PLAN_CONFIGURATION:
        break; /* the caller passes a descriptor to be filled, and ours hold nothing */
    case CONFIGURATION_WORKSPACE_SIZE:
    case PLAN_WORKSPACE_SIZE:
    case ENGINE_INDEX:
    case GRAPH_ENGINE_COUNT:
        if (number) *number = attribute == GRAPH_ENGINE_COUNT;
        break;
    default:
        found = 0; /* lists of knobs and notes */
    }
    if (count) *count = found;
    return SUCCESS;
}
