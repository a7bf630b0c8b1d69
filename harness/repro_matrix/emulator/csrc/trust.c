/* Which device bytes are what a real GPU would hold.
 *
 * Nothing says where a skipped kernel would have written. So after one, only what a copy or a memset
 * has written since is trusted. */
#include "emulator.h"

#include <stdlib.h>

typedef struct {
    uintptr_t start, end;
} Range;

static _Atomic bool anything_skipped;
static Range *ranges; /* trusted; they neither overlap nor touch */
static size_t count, room;

static void append(Range range) {
    if (range.start >= range.end) return;
    if (count == room) ranges = realloc(ranges, (room = 2 * room + 16) * sizeof *ranges);
    ranges[count++] = range;
}

void distrust_everything(void) {
    anything_skipped = true;
    count = 0;
}

bool has_skipped(void) { return anything_skipped; }

void set_trust(const void *address, size_t size, bool trusted) {
    if (!anything_skipped) return;
    Range written = {(uintptr_t)address, (uintptr_t)address + size}, joined = written;
    for (size_t i = count; i--;) {
        if (ranges[i].end < written.start || ranges[i].start > written.end) continue;
        if (ranges[i].start < joined.start) joined.start = ranges[i].start;
        if (ranges[i].end > joined.end) joined.end = ranges[i].end;
        ranges[i] = ranges[--count];
    }
    if (trusted) {
        append(joined);
    } else {
        append((Range){joined.start, written.start});
        append((Range){written.end, joined.end});
    }
}

bool is_trusted(const void *address, size_t size) {
    for (size_t i = 0; i < count; i++)
        if (ranges[i].start <= (uintptr_t)address && (uintptr_t)address + size <= ranges[i].end) return true;
    return !anything_skipped;
}
