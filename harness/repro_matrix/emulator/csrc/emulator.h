/* Emulated CUDA devices for unmodified wheels, on x86-64 Linux with glibc.
 *
 * Device memory is host memory and copies are real. Kernels are checked, then skipped, unless a
 * framework's adapter computes their results. All that could make a result untrue goes to the journal.
 * Only the ABI of NVIDIA's interfaces is restated here, so no header of theirs is needed. */
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define API __attribute__((visibility("default")))
/* Another name for a function with the same parameters. */
#define ALIAS(name, target) API extern __typeof__(target) name __attribute__((alias(#target)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define TRY(call)                    \
    do {                             \
        Status status_ = (call);     \
        if (status_) return status_; \
    } while (0)

/* The runtime API and the driver API share these numbers. In every library, 0 is success. */
typedef enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INITIALIZATION_ERROR = 3,
    INVALID_CONFIGURATION = 9,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    NO_KERNEL_IMAGE = 209,
    ASSERTION = 710,
    NOT_SUPPORTED = 801,
} Status;

enum { MAX_DEVICES = 64, HANDLE_SIZE = 256 };

typedef void *Handle;
typedef void *Stream;

/* journal.c */
typedef struct {
    int count;
    size_t memory;
    int capability; /* 75 stands for 7.5 */
    unsigned char fill;
    const char *journal;
} Settings;

extern Settings settings;
void record(const char *kind, const char *what);
/* Work that a GPU would have done, and that may have written anywhere in its memory. */
int skip(const char *work);
/* A call that is not emulated. Returns its library's status for that. */
int gap(const char *call);
/* Hands the host a value that no GPU computed. */
void invent(const char *what, void *into, size_t size);

/* rehearsals.c */
typedef enum { REHEARSING = 1, COPIED = 2, LAUNCHED = 4, GUESSED = 8, REFUSED = 16 } Rehearsal;
/* Whether this thread is in a rehearsal. If it is, the rehearsal is marked with the event. */
bool rehearsed(Rehearsal event, const char *what);
/* Whether this thread's rehearsal has left anything unwritten. */
bool owes_results(void);

/* errors.c */
Status fail(Status status);
bool has_failed_assertion(void);
/* Waits for the device, and so reports an assertion that has failed in a kernel. */
Status synchronise(void);
/* Fails once such an assertion has been reported. */
Status require_no_assertion(void);

/* devices.c */
Status require_driver(void);
Status require_device(int ordinal);
/* As require_driver, and gives the current device its context. */
Status enter_context(void);
int current_device(void);
int physical_index(int ordinal);
void *context_of(int ordinal);

/* versions.c */
int runtime_version(void);
void note_linked_function(const char *name);

/* memory.c */
void lock_memory(void);
void unlock_memory(void);
bool is_on_device(const void *address);
bool free_addresses(void *address);
/* The rest need the lock. */
Status reserve_addresses(void **address, size_t size, int device);
void assign_addresses(const void *address, int device);
/* Counts memory as used, if the device has that much left. */
bool charge(int device, size_t size);
void refund(int device, size_t size);
/* Where a range's bytes really are. NULL if it runs off the end of a device allocation. */
char *bytes_of(const void *address, size_t size, bool *on_device);
size_t memory_in_use(void);
/* After a skipped kernel, which could reach all pinned memory. Returns whether there is any. */
bool distrust_pinned_memory(void);

/* trust.c. These need the memory lock. */
void distrust_everything(void);
bool has_skipped(void);
void set_trust(const void *address, size_t size, bool trusted);
bool is_trusted(const void *address, size_t size);

/* streams.c */
int make_handle(Handle *handle);
int free_handle(Handle handle);

/* Generated from symbols.py. */
typedef struct {
    const char *prefix;
    int unsupported;
} Library;

extern const Library LIBRARIES[];     /* ends with a NULL prefix */
extern const char *const HOST_ONLY[]; /* parts of the names that are left to the vendor; ends with NULL */
