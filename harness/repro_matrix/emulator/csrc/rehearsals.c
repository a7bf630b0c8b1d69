/* What a framework's adapter needs in order to compute an operator's values on the CPU.
 *
 * The adapter first rehearses the operator: the framework's CUDA code runs, with all its checks, while this
 * thread's work changes no device memory and is marked in `events` instead of the journal. The adapter then
 * owes the results. It either writes them or calls repro_give_up. Work outside a rehearsal is skipped. */
#include "emulator.h"

enum { DOUBTFUL = GUESSED | REFUSED };
/* Computed values take the host's memory, which a check that fills a GPU would exhaust. */
static const size_t MOST_MEMORY = (size_t)4 << 30;

static _Thread_local int events;

bool rehearsed(Rehearsal event, const char *what) {
    if (!events) return false;
    if (event & DOUBTFUL && !(events & DOUBTFUL)) record("guess", what);
    events |= event;
    return true;
}

bool owes_results(void) { return events & (COPIED | LAUNCHED | REFUSED); }

/* Only while all device memory holds what a GPU would have put there, and never within another. */
API bool repro_begin_rehearsal(void) {
    if (events || has_skipped() || has_failed_assertion()) return false;
    events = REHEARSING;
    return true;
}

API int repro_end_rehearsal(void) {
    int met = events;
    events = 0;
    if (met & DOUBTFUL) record("settled", "");
    return met;
}

API bool repro_has_room(void) {
    lock_memory();
    bool has_room = memory_in_use() <= MOST_MEMORY;
    unlock_memory();
    return has_room;
}

API char *repro_bytes_of(const void *address, size_t size) {
    lock_memory();
    char *bytes = bytes_of(address, size, &(bool){0});
    unlock_memory();
    return bytes;
}

API void repro_give_up(const char *work) { skip(work); }

API void repro_record(const char *kind, const char *what) { record(kind, what); }
