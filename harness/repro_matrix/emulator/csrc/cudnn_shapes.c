/* cuDNN's tensor and filter descriptors. */
#include "cudnn.h"

int set_shape(Shape *shape, DataType type, int format, int rank, const int *sizes, const int *strides) {
    /* cuDNN would refuse these, in words that differ between its releases. */
    if (rank < 1 || rank > MAX_DIMENSIONS) return gap("cudnnSetTensorNdDescriptor, of an unusual rank");
    *shape = (Shape){type, format, rank};
    unsigned packed = 1;
    for (int i = rank; i--; packed *= sizes[i]) {
        if (sizes[i] < 1) return gap("cudnnSetTensorNdDescriptor, with an empty dimension");
        shape->sizes[i] = sizes[i];
        shape->strides[i] = strides ? strides[i] : (int)packed;
    }
    return SUCCESS;
}

API int cudnnSetTensorNdDescriptor(Shape *shape, DataType type, int rank, const int *sizes,
                                   const int *strides) {
    return set_shape(shape, type, 0, rank, sizes, strides);
}

API int cudnnSetTensorNdDescriptorEx(Shape *shape, int format, DataType type, int rank, const int *sizes) {
    return set_shape(shape, type, format, rank, sizes, NULL);
}

API int cudnnSetTensor4dDescriptor(Shape *shape, int format, DataType type, int n, int c, int h, int w) {
    return set_shape(shape, type, format, 4, (int[]){n, c, h, w}, NULL);
}

API int cudnnSetFilterNdDescriptor(Shape *shape, DataType type, int format, int rank, const int *sizes) {
    return set_shape(shape, type, format, rank, sizes, NULL);
}

API int cudnnSetFilter4dDescriptor(Shape *shape, DataType type, int format, int k, int c, int h, int w) {
    return set_shape(shape, type, format, 4, (int[]){k, c, h, w}, NULL);
}

API int cudnnGetTensorNdDescriptor(const Shape *shape, int room, DataType *type, int *rank, int *sizes,
                                   int *strides) {
    *type = shape->type;
    *rank = shape->rank;
    for (int i = 0; i < room && i < shape->rank; i++) {
        sizes[i] = shape->sizes[i];
        if (strides) strides[i] = shape->strides[i];
    }
    return SUCCESS;
}

API int cudnnGetFilterNdDescriptor(const Shape *shape, int room, DataType *type, int *format, int *rank,
                                   int *sizes) {
    *format = shape->format;
    return cudnnGetTensorNdDescriptor(shape, room, type, rank, sizes, NULL);
}
