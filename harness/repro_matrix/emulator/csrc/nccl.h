/* NCCL, between the threads and processes of one machine.
 *
 * A call posts a message to each rank, and then waits for one from each. Unlike on a GPU, it is finished
 * when it returns. The calls of a group all post before any waits, so one thread can act for several ranks. */
#pragma once
#include "emulator.h"

typedef enum {
    NCCL_SUCCESS,
    NCCL_CUDA_ERROR,
    NCCL_SYSTEM_ERROR,
    NCCL_INTERNAL_ERROR,
    NCCL_INVALID_ARGUMENT,
    NCCL_INVALID_USAGE,
} NcclStatus;

typedef struct {
    char prefix[128]; /* of the paths of its messages */
} UniqueId;

typedef enum { COLLECTIVE, PAIR, CHANNELS } Channel;

typedef struct {
    UniqueId id;
    int size, rank, device, splits;
    _Atomic bool aborted;
    unsigned posted[CHANNELS][MAX_DEVICES], taken[CHANNELS][MAX_DEVICES];
} Communicator;

/* What the ranks of one call must agree on. */
typedef struct {
    size_t count;
    int kind, type, reduction, root;
} Terms;

enum { JOINING = -1, SPLITTING = -2 }; /* the kinds that are not in nccl_collectives.c */

typedef struct {
    Terms terms;
    size_t size;
    bool trusted; /* whether its bytes are what a real GPU would have sent */
} Header;

typedef struct {
    Header header;
    char bytes[];
} Message;

typedef struct Call {
    NcclStatus (*post)(const struct Call *), (*finish)(const struct Call *);
    Communicator *communicator;
    Terms terms;
    const char *from;
    char *to;
    int peer, color, key;
} Call;

/* nccl.c */
NcclStatus refuse(NcclStatus status, const char *format, ...);
/* Makes the call now, or at the end of this thread's group. */
NcclStatus submit(Call call);

/* nccl_messages.c */
UniqueId new_unique_id(void);
NcclStatus post_message(Communicator *communicator, Channel channel, int peer, Header header, const void *bytes);
/* Waits for the peer's next one, which the caller frees. */
NcclStatus take_message(Communicator *communicator, Channel channel, int peer, Terms terms, Message **message);

/* nccl_reductions.c */
enum { SUM, PRODUCT, MAXIMUM, MINIMUM, AVERAGE };
/* 0 if the type is not emulated. */
size_t width_of(int type);
/* Folds one rank's part into the result. Every rank does so in one order, and so gets the same bits. */
void reduce(Terms terms, void *result, const void *part, int rank, int ranks);
