/* The arithmetic of NCCL's reductions, in the data's own precision. */
#include "nccl.h"

#include <string.h>

enum { INT8, UINT8, INT32, UINT32, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64, BFLOAT16 };

size_t width_of(int type) {
    static const size_t WIDTHS[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
    return (unsigned)type < COUNT_OF(WIDTHS) ? WIDTHS[type] : 0;
}

static float from_bfloat16(uint16_t value) {
    float number;
    memcpy(&number, &(uint32_t){(uint32_t)value << 16}, sizeof number);
    return number;
}

/* To the nearest, and to the even one of two. */
static uint16_t to_bfloat16(float number) {
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return number != number ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

/* Sums and products wrap, so they are unsigned. An average is divided last. */
#define REDUCE_INTEGERS(Type)                                                       \
    for (size_t i = 0; i < terms.count; i++) {                                      \
        Type *total = (Type *)result + i, next = ((const Type *)part)[i];           \
        if (!rank) *total = next;                                                   \
        else if (terms.reduction == PRODUCT) *total *= (uint64_t)next;              \
        else if (terms.reduction == MAXIMUM) *total = next > *total ? next : *total; \
        else if (terms.reduction == MINIMUM) *total = next < *total ? next : *total; \
        else *total += (uint64_t)next;                                              \
        if (terms.reduction == AVERAGE && rank == ranks - 1) *total /= (Type)ranks; \
    }

/* An average is scaled first, so that it does not overflow. A maximum or minimum passes over NaN. */
#define REDUCE_FLOATS(Type, Wide, load, store)                                                \
    for (size_t i = 0; i < terms.count; i++) {                                                \
        Wide total = load(((Type *)result)[i]), next = load(((const Type *)part)[i]);         \
        if (terms.reduction == AVERAGE) next = load(store(next / ranks));                     \
        if (!rank) total = next;                                                              \
        else if (terms.reduction == PRODUCT) total *= next;                                   \
        else if (terms.reduction == MAXIMUM) total = next > total || total != total ? next : total; \
        else if (terms.reduction == MINIMUM) total = next < total || total != total ? next : total; \
        else total += next;                                                                   \
        ((Type *)result)[i] = store(total);                                                   \
    }

void reduce(Terms terms, void *result, const void *part, int rank, int ranks) {
    switch (terms.type) {
        case INT8: REDUCE_INTEGERS(int8_t) break;
        case UINT8: REDUCE_INTEGERS(uint8_t) break;
        case INT32: REDUCE_INTEGERS(int32_t) break;
        case UINT32: REDUCE_INTEGERS(uint32_t) break;
        case INT64: REDUCE_INTEGERS(int64_t) break;
        case UINT64: REDUCE_INTEGERS(uint64_t) break;
        case FLOAT16: REDUCE_FLOATS(_Float16, float, (float), (_Float16)) break;
        case FLOAT32: REDUCE_FLOATS(float, float, (float), (float)) break;
        case FLOAT64: REDUCE_FLOATS(double, double, (double), (double)) break;
        case BFLOAT16: REDUCE_FLOATS(uint16_t, float, from_bfloat16, to_bfloat16) break;
    }
}
