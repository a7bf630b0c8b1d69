/* NCCL's communicators, within one process. Collectives are skipped by generated stubs. */
#include "emulator.h"

typedef struct {
    int size, rank;
} Communicator;

API int ncclCommInitAll(Communicator **communicators, int size, const int *devices) {
    for (int rank = 0; rank < size; rank++) {
        make_handle((Handle *)&communicators[rank]);
        *communicators[rank] = (Communicator){size, rank};
    }
    return SUCCESS;
}

API int ncclCommCount(const Communicator *communicator, int *size) {
    *size = communicator->size;
    return SUCCESS;
}

API int ncclCommUserRank(const Communicator *communicator, int *rank) {
    *rank = communicator->rank;
    return SUCCESS;
}

API int ncclCommGetAsyncError(const Communicator *communicator, int *error) {
    *error = SUCCESS;
    return SUCCESS;
}
