/* NCCL's communicators, groups and errors. */
#include "nccl.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char last_error[256];

NcclStatus refuse(NcclStatus status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return status;
}

API const char *ncclGetLastError(const Communicator *communicator) { return last_error; }

API const char *ncclGetErrorString(NcclStatus status) {
    static const char *const TEXTS[] = {
        "no error",
        "unhandled cuda error (run with NCCL_DEBUG=INFO for details)",
        "unhandled system error (run with NCCL_DEBUG=INFO for details)",
        "internal error - please report this issue to the NCCL developers",
        "invalid argument (run with NCCL_DEBUG=WARN for details)",
        "invalid usage (run with NCCL_DEBUG=WARN for details)",
    };
    return status < COUNT_OF(TEXTS) ? TEXTS[status] : "unknown result code";
}

static _Thread_local struct {
    Call *calls;
    int count, depth;
} group;

API NcclStatus ncclGroupStart(void) {
    group.depth++;
    return NCCL_SUCCESS;
}

API NcclStatus ncclGroupEnd(void) {
    if (!group.depth) return refuse(NCCL_INVALID_USAGE, "ncclGroupEnd: not in a group call.");
    if (--group.depth) return NCCL_SUCCESS;
    NcclStatus status = NCCL_SUCCESS;
    for (const Call *call = group.calls; !status && call < group.calls + group.count; call++)
        if (call->post) status = call->post(call);
    for (const Call *call = group.calls; !status && call < group.calls + group.count; call++)
        if (call->finish) status = call->finish(call);
    free(group.calls);
    group.calls = NULL;
    group.count = 0;
    return status;
}

NcclStatus submit(Call call) {
    static atomic_bool recorded;
    /* On a GPU the call is queued behind the kernel that failed, so it never runs, and its peers wait. */
    if (call.terms.kind >= 0 && has_failed_assertion())
        return require_no_assertion() ? refuse(NCCL_CUDA_ERROR, "Cuda failure 'device-side assert triggered'")
                                      : NCCL_SUCCESS;
    if (call.terms.kind >= 0 && !atomic_exchange(&recorded, true)) record("computed", "an NCCL collective");
    ncclGroupStart();
    group.calls = realloc(group.calls, (group.count + 1) * sizeof call);
    group.calls[group.count++] = call;
    return ncclGroupEnd();
}

static Communicator *new_communicator(UniqueId id, int size, int rank, int device) {
    Communicator *made = malloc(sizeof *made);
    *made = (Communicator){id, size, rank, device};
    return made;
}

/* What each rank tells the others, as it joins or splits a communicator. */
typedef struct {
    int gpu, color, key;
} Member;

static NcclStatus introduce(const Call *call) {
    Member self = {physical_index(call->communicator->device), call->color, call->key};
    NcclStatus status = NCCL_SUCCESS;
    for (int peer = 0; !status && peer < call->communicator->size; peer++)
        status = post_message(call->communicator, COLLECTIVE, peer, (Header){call->terms, sizeof self}, &self);
    return status;
}

static NcclStatus meet(const Call *call, Member *members) {
    for (int peer = 0; peer < call->communicator->size; peer++) {
        Message *message;
        NcclStatus status = take_message(call->communicator, COLLECTIVE, peer, call->terms, &message);
        if (status) return status;
        memcpy(&members[peer], message->bytes, sizeof *members);
        free(message);
    }
    return NCCL_SUCCESS;
}

static NcclStatus finish_joining(const Call *call) {
    Member members[MAX_DEVICES];
    NcclStatus status = meet(call, members);
    int rank = call->communicator->rank;
    for (int peer = 0; !status && peer < call->communicator->size; peer++)
        if (peer != rank && members[peer].gpu == members[rank].gpu)
            status = refuse(NCCL_INVALID_USAGE, "Duplicate GPU detected : rank %d and rank %d both on CUDA device %x",
                            rank, peer, (members[rank].gpu + 1) << 12);
    return status;
}

API NcclStatus ncclGetUniqueId(UniqueId *id) {
    *id = new_unique_id();
    return NCCL_SUCCESS;
}

API NcclStatus ncclCommInitRank(Communicator **made, int size, UniqueId id, int rank) {
    if (enter_context()) return refuse(NCCL_CUDA_ERROR, "there is no CUDA device");
    if (rank < 0 || rank >= size) return refuse(NCCL_INVALID_ARGUMENT, "Invalid rank requested : %d/%d", rank, size);
    if (size > MAX_DEVICES) return gap("nccl with more ranks than one machine has GPUs");
    *made = new_communicator(id, size, rank, current_device());
    return submit((Call){introduce, finish_joining, *made, {size, JOINING}});
}
ALIAS(ncclCommInitRankConfig, ncclCommInitRank); /* its settings tune the speed */

API NcclStatus ncclCommInitRankScalable(Communicator **made, int size, int rank, int count, const UniqueId *ids) {
    return ncclCommInitRank(made, size, ids[0], rank);
}

API NcclStatus ncclCommInitAll(Communicator **made, int size, const int *devices) {
    if (size < 1 || size > MAX_DEVICES) return refuse(NCCL_INVALID_ARGUMENT, "Invalid device count requested : %d", size);
    UniqueId id = new_unique_id();
    ncclGroupStart();
    for (int rank = 0; rank < size; rank++) {
        int device = devices ? devices[rank] : rank;
        if (require_device(device)) {
            group.count -= rank;
            ncclGroupEnd();
            return refuse(NCCL_CUDA_ERROR, "invalid device ordinal");
        }
        made[rank] = new_communicator(id, size, rank, device);
        submit((Call){introduce, finish_joining, made[rank], {size, JOINING}});
    }
    return ncclGroupEnd();
}

/* Ranks of one color make a communicator, in the order of their keys. Its id is derived from its parent's. */
static NcclStatus finish_splitting(const Call *call) {
    Member members[MAX_DEVICES];
    Communicator *parent = call->communicator, *child = (Communicator *)call->to;
    uint64_t hash = (uint64_t)++parent->splits << 32 | (uint32_t)call->color;
    NcclStatus status = meet(call, members);
    if (status || !child) return status;
    for (int peer = 0; peer < parent->size; peer++) {
        if (members[peer].color != call->color) continue;
        child->size++;
        child->rank += members[peer].key < call->key || (members[peer].key == call->key && peer < parent->rank);
    }
    for (const char *letter = parent->id.prefix; *letter; letter++) hash = (hash ^ *letter) * 0x100000001B3;
    char *name = strrchr(child->id.prefix, '/');
    sprintf(name, "/nccl-%lx", hash);
    return NCCL_SUCCESS;
}

API NcclStatus ncclCommSplit(Communicator *parent, int color, int key, Communicator **made) {
    enum { NO_COLOR = -1 };
    *made = color == NO_COLOR ? NULL : new_communicator(parent->id, 0, 0, parent->device);
    return submit(
        (Call){introduce, finish_splitting, parent, {0, SPLITTING}, .to = (char *)*made, .color = color, .key = key});
}

/* It is never freed, since another thread may still be waiting in it. */
API NcclStatus ncclCommAbort(Communicator *communicator) {
    if (communicator) communicator->aborted = true;
    return NCCL_SUCCESS;
}
ALIAS(ncclCommDestroy, ncclCommAbort);

API NcclStatus ncclCommFinalize(Communicator *communicator) { return NCCL_SUCCESS; }

API NcclStatus ncclCommCount(const Communicator *communicator, int *size) {
    *size = communicator->size;
    return NCCL_SUCCESS;
}

API NcclStatus ncclCommUserRank(const Communicator *communicator, int *rank) {
    *rank = communicator->rank;
    return NCCL_SUCCESS;
}

API NcclStatus ncclCommCuDevice(const Communicator *communicator, int *device) {
    *device = communicator->device;
    return NCCL_SUCCESS;
}

API NcclStatus ncclCommGetAsyncError(const Communicator *communicator, int *error) {
    *error = NCCL_SUCCESS;
    return NCCL_SUCCESS;
}
