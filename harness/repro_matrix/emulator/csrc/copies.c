/* Copies and fills. They are real, and finished when they return, so streams do not matter.
 * Addresses say which side they are on, so neither does a copy's declared direction. */
#include "emulator.h"

#include <string.h>

static Status copy_locked(void *to, const void *from, size_t size) {
    bool to_device, from_device;
    char *target = bytes_of(to, size, &to_device), *source = bytes_of(from, size, &from_device);
    if (!target || !source) return fail(INVALID_VALUE);
    if (from_device && !to_device) TRY(synchronise());
    if (to_device && rehearsed(COPIED, "a copy")) return SUCCESS;
    bool trusted = !from_device || (is_trusted(from, size) && !owes_results());
    if (to_device) set_trust(to, size, trusted);
    if (trusted) memmove(target, source, size);
    else if (!to_device) invent("a value that a skipped kernel may have written", target, size);
    return SUCCESS;
}

static Status copy(void *to, const void *from, size_t size) {
    TRY(enter_context());
    TRY(require_no_assertion());
    lock_memory();
    Status status = size ? copy_locked(to, from, size) : SUCCESS;
    unlock_memory();
    return status;
}

/* Writes only what differs, so that clearing fresh memory takes none of the host's. */
static Status fill(void *to, const void *value, size_t width, size_t count) {
    TRY(enter_context());
    TRY(require_no_assertion());
    if (!count || rehearsed(COPIED, "a fill")) return SUCCESS;
    bool on_device;
    char page[4096];
    size_t size = width * count;
    for (size_t at = 0; at < sizeof page && at < size; at += width) memcpy(page + at, value, width);
    lock_memory();
    char *target = bytes_of(to, size, &on_device);
    for (size_t at = 0; target && at < size; at += sizeof page) {
        size_t part = size - at < sizeof page ? size - at : sizeof page;
        if (memcmp(target + at, page, part)) memcpy(target + at, page, part);
    }
    if (target && on_device) set_trust(to, size, true);
    unlock_memory();
    return target ? SUCCESS : fail(INVALID_VALUE);
}

API Status cudaMemcpy(void *to, const void *from, size_t size, int direction) {
    TRY(synchronise());
    return copy(to, from, size);
}

API Status cudaMemcpyAsync(void *to, const void *from, size_t size, int direction, Stream stream) {
    return copy(to, from, size);
}

API Status cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size) {
    return copy(to, from, size);
}

API Status cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t size,
                               Stream stream) {
    return copy(to, from, size);
}

API Status cudaMemcpy2D(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width,
                        size_t height, int direction) {
    for (size_t row = 0; row < height; row++) TRY(copy(to + row * to_pitch, from + row * from_pitch, width));
    return SUCCESS;
}

API Status cudaMemcpy2DAsync(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width,
                             size_t height, int direction, Stream stream) {
    return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, direction);
}

API Status cuMemcpy(void *to, const void *from, size_t size) { return copy(to, from, size); }
ALIAS(cuMemcpyHtoD_v2, cuMemcpy);
ALIAS(cuMemcpyDtoH_v2, cuMemcpy);
ALIAS(cuMemcpyDtoD_v2, cuMemcpy);

API Status cuMemcpyAsync(void *to, const void *from, size_t size, Stream stream) {
    return copy(to, from, size);
}
ALIAS(cuMemcpyHtoDAsync_v2, cuMemcpyAsync);
ALIAS(cuMemcpyDtoHAsync_v2, cuMemcpyAsync);
ALIAS(cuMemcpyDtoDAsync_v2, cuMemcpyAsync);

API Status cuMemcpyPeer(void *to, Handle to_context, const void *from, Handle from_context, size_t size) {
    return copy(to, from, size);
}

API Status cuMemcpyPeerAsync(void *to, Handle to_context, const void *from, Handle from_context, size_t size,
                             Stream stream) {
    return copy(to, from, size);
}

API Status cudaMemset(void *to, int value, size_t size) { return fill(to, &(uint8_t){value}, 1, size); }

API Status cudaMemsetAsync(void *to, int value, size_t size, Stream stream) {
    return cudaMemset(to, value, size);
}

API Status cuMemsetD8_v2(void *to, uint8_t value, size_t count) { return fill(to, &value, 1, count); }

API Status cuMemsetD8Async(void *to, uint8_t value, size_t count, Stream stream) {
    return fill(to, &value, 1, count);
}

API Status cuMemsetD32_v2(void *to, uint32_t value, size_t count) { return fill(to, &value, 4, count); }

API Status cuMemsetD32Async(void *to, uint32_t value, size_t count, Stream stream) {
    return fill(to, &value, 4, count);
}
