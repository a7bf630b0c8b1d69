/* NCCL's collectives, and sending to one rank. Doubt travels with the data: a rank that is sent bytes which
 * a skipped kernel may have written takes the whole call for a skipped kernel of its own. */
#include "nccl.h"

#include <stdlib.h>
#include <string.h>

enum { ALL_REDUCE, REDUCE, REDUCE_SCATTER, BROADCAST, ALL_GATHER, GATHER, SCATTER, ALL_TO_ALL, SEND };

typedef struct {
    const char *name;
    bool from_root, to_root; /* otherwise from, and to, every rank */
    bool divides;            /* each rank is sent its own part of the source */
    bool reduces, joins;     /* how the parts from several ranks make one result */
} Kind;

static const Kind KINDS[] = {
    [ALL_REDUCE] = {"ncclAllReduce", .reduces = true},
    [REDUCE] = {"ncclReduce", .to_root = true, .reduces = true},
    [REDUCE_SCATTER] = {"ncclReduceScatter", .divides = true, .reduces = true},
    [BROADCAST] = {"ncclBroadcast", .from_root = true},
    [ALL_GATHER] = {"ncclAllGather", .joins = true},
    [GATHER] = {"ncclGather", .to_root = true, .joins = true},
    [SCATTER] = {"ncclScatter", .from_root = true, .divides = true},
    [ALL_TO_ALL] = {"ncclAlltoAll", .divides = true, .joins = true},
    [SEND] = {"ncclSend"},
};

static size_t part_size(const Call *call) { return call->terms.count * width_of(call->terms.type); }

static NcclStatus outside_device(void) { return gap("nccl on a buffer that is not within a GPU's memory"); }

/* With no bytes, the message only lets the peer compare the terms. */
static NcclStatus post_part(const Call *call, Channel channel, int peer, const char *from, size_t size) {
    bool on_device;
    lock_memory();
    const char *bytes = bytes_of(from, size, &on_device);
    bool trusted = !size || is_trusted(from, size);
    unlock_memory();
    if (size && !(bytes && on_device)) return outside_device();
    return post_message(call->communicator, channel, peer, (Header){call->terms, trusted ? size : 0, trusted}, bytes);
}

/* Clears `trusted` if the part is in doubt, and then writes nothing more. */
static NcclStatus take_part(const Call *call, Channel channel, int peer, char *to, bool *trusted) {
    Message *message;
    NcclStatus status = take_message(call->communicator, channel, peer, call->terms, &message);
    if (status) return status;
    size_t size = message->header.size;
    *trusted = *trusted && message->header.trusted;
    if (size && *trusted) {
        bool on_device;
        lock_memory();
        char *bytes = bytes_of(to, size, &on_device);
        if (bytes && on_device) {
            if (!KINDS[call->terms.kind].reduces) memcpy(bytes, message->bytes, size);
            else reduce(call->terms, bytes, message->bytes, peer, call->communicator->size);
            set_trust(to, size, true);
        }
        unlock_memory();
        if (!(bytes && on_device)) status = outside_device();
    }
    free(message);
    return status;
}

static NcclStatus post_to_all(const Call *call) {
    const Kind *kind = &KINDS[call->terms.kind];
    bool sends = !kind->from_root || call->communicator->rank == call->terms.root;
    NcclStatus status = NCCL_SUCCESS;
    for (int peer = 0; !status && peer < call->communicator->size; peer++) {
        size_t size = sends && (!kind->to_root || peer == call->terms.root) ? part_size(call) : 0;
        status = post_part(call, COLLECTIVE, peer, call->from + (kind->divides ? peer * size : 0), size);
    }
    return status;
}

static NcclStatus take_from_all(const Call *call) {
    const Kind *kind = &KINDS[call->terms.kind];
    bool trusted = true;
    NcclStatus status = NCCL_SUCCESS;
    for (int peer = 0; !status && peer < call->communicator->size; peer++)
        status = take_part(call, COLLECTIVE, peer, call->to + (kind->joins ? peer * part_size(call) : 0), &trusted);
    if (!trusted) skip(kind->name);
    return status;
}

static NcclStatus post_to_peer(const Call *call) {
    return post_part(call, PAIR, call->peer, call->from, part_size(call));
}

static NcclStatus take_from_peer(const Call *call) {
    bool trusted = true;
    NcclStatus status = take_part(call, PAIR, call->peer, call->to, &trusted);
    if (!trusted) skip("ncclRecv");
    return status;
}

static NcclStatus checked(Call call) {
    if (!call.communicator) return refuse(NCCL_INVALID_ARGUMENT, "comm argument is NULL");
    int size = call.communicator->size, named = call.terms.kind == SEND ? call.peer : call.terms.root;
    if (named < 0 || named >= size)
        return refuse(NCCL_INVALID_ARGUMENT, "invalid root %d (root should be in the 0..%d range)", named, size);
    if (!width_of(call.terms.type)) return gap("nccl on 8-bit floats");
    if (call.terms.reduction < 0 || call.terms.reduction > AVERAGE) return gap("nccl with a reduction of the caller's");
    return submit(call);
}

static NcclStatus collective(const void *from, void *to, Terms terms, Communicator *communicator) {
    return checked((Call){post_to_all, take_from_all, communicator, terms, from, to});
}

/* Each function's last parameter, the stream, does not matter. */

API NcclStatus ncclAllReduce(const void *from, void *to, size_t count, int type, int reduction,
                             Communicator *communicator) {
    return collective(from, to, (Terms){count, ALL_REDUCE, type, reduction}, communicator);
}

API NcclStatus ncclReduce(const void *from, void *to, size_t count, int type, int reduction, int root,
                          Communicator *communicator) {
    return collective(from, to, (Terms){count, REDUCE, type, reduction, root}, communicator);
}

API NcclStatus ncclReduceScatter(const void *from, void *to, size_t count, int type, int reduction,
                                 Communicator *communicator) {
    return collective(from, to, (Terms){count, REDUCE_SCATTER, type, reduction}, communicator);
}

API NcclStatus ncclBroadcast(const void *from, void *to, size_t count, int type, int root,
                             Communicator *communicator) {
    return collective(from, to, (Terms){count, BROADCAST, type, .root = root}, communicator);
}

API NcclStatus ncclBcast(void *buffer, size_t count, int type, int root, Communicator *communicator) {
    return ncclBroadcast(buffer, buffer, count, type, root, communicator);
}

API NcclStatus ncclAllGather(const void *from, void *to, size_t count, int type, Communicator *communicator) {
    return collective(from, to, (Terms){count, ALL_GATHER, type}, communicator);
}

API NcclStatus ncclGather(const void *from, void *to, size_t count, int type, int root,
                          Communicator *communicator) {
    return collective(from, to, (Terms){count, GATHER, type, .root = root}, communicator);
}

API NcclStatus ncclScatter(const void *from, void *to, size_t count, int type, int root,
                           Communicator *communicator) {
    return collective(from, to, (Terms){count, SCATTER, type, .root = root}, communicator);
}

API NcclStatus ncclAlltoAll(const void *from, void *to, size_t count, int type, Communicator *communicator) {
    return collective(from, to, (Terms){count, ALL_TO_ALL, type}, communicator);
}

/* These add only settings that tune the speed. */
ALIAS(ncclAllReduceConfig, ncclAllReduce);
ALIAS(ncclReduceConfig, ncclReduce);
ALIAS(ncclReduceScatterConfig, ncclReduceScatter);
ALIAS(ncclBroadcastConfig, ncclBroadcast);
ALIAS(ncclAllGatherConfig, ncclAllGather);
ALIAS(ncclGatherConfig, ncclGather);
ALIAS(ncclScatterConfig, ncclScatter);
ALIAS(ncclAlltoAllConfig, ncclAlltoAll);

API NcclStatus ncclSend(const void *from, size_t count, int type, int peer, Communicator *communicator) {
    return checked((Call){post_to_peer, NULL, communicator, {count, SEND, type}, .from = from, .peer = peer});
}

API NcclStatus ncclRecv(void *to, size_t count, int type, int peer, Communicator *communicator) {
    return checked((Call){NULL, take_from_peer, communicator, {count, SEND, type}, .to = to, .peer = peer});
}
