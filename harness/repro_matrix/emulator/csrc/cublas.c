/* cuBLAS: the answers that its callers read. Its arithmetic is skipped by generated stubs. */
#include "emulator.h"

typedef struct {
    int math_mode, pointer_mode;
    Stream stream;
} Blas;

#define SETTING(setter, getter, Type, field) \
    API int setter(Blas *blas, Type value) { \
        blas->field = value;                 \
        return SUCCESS;                      \
    }                                        \
    API int getter(Blas *blas, Type *value) { \
        *value = blas->field;                \
        return SUCCESS;                      \
    }

SETTING(cublasSetMathMode, cublasGetMathMode, int, math_mode)
SETTING(cublasSetPointerMode_v2, cublasGetPointerMode_v2, int, pointer_mode)
SETTING(cublasSetStream_v2, cublasGetStream_v2, Stream, stream)

/* A dot product may be returned straight to the host, where it would pass for a real one. */
static int dot(void *result) {
    return is_on_device(result) ? skip("cublasDot") : gap("cublasDot, with its result on the host");
}

API int cublasSdot_v2(Blas *blas, int n, const void *x, int x_step, const void *y, int y_step, void *result) {
    return dot(result);
}
ALIAS(cublasDdot_v2, cublasSdot_v2);
ALIAS(cublasCdotu_v2, cublasSdot_v2);
ALIAS(cublasCdotc_v2, cublasSdot_v2);
ALIAS(cublasZdotu_v2, cublasSdot_v2);
ALIAS(cublasZdotc_v2, cublasSdot_v2);

API int cublasDotEx(Blas *blas, int n, const void *x, int x_type, int x_step, const void *y, int y_type,
                    int y_step, void *result, int result_type, int execution_type) {
    return dot(result);
}

typedef struct {
    uint64_t algorithm[8];
    size_t workspace_size;
    int status;
    float waves;
    int reserved[4];
} Heuristic;

API int cublasLtMatmulAlgoGetHeuristic(Handle blas, Handle operation, Handle a, Handle b, Handle c, Handle d,
                                       Handle preference, int wanted, Heuristic *found, int *count) {
    *found = (Heuristic){.waves = 1};
    *count = 1;
    return SUCCESS;
}
