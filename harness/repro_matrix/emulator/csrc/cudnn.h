/* cuDNN's descriptors, which generated stubs create and destroy. */
#pragma once
#include "emulator.h"

enum { MAX_DIMENSIONS = 8 };
typedef enum { FLOAT, DOUBLE, HALF, BFLOAT16 = 9 } DataType;

/* A tensor or a filter. */
typedef struct {
    DataType type;
    int format, rank;
    int sizes[MAX_DIMENSIONS], strides[MAX_DIMENSIONS];
} Shape;
_Static_assert(sizeof(Shape) <= HANDLE_SIZE, "a Shape must fit in a handle");

/* With no strides, it is packed. */
int set_shape(Shape *shape, DataType type, int format, int rank, const int *sizes, const int *strides);
