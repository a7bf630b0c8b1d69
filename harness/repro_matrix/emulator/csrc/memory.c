/* Allocations on a device, and pinned ones on the host.
 *
 * A device address is unreadable, as a real one is, so host code that follows it crashes. Its bytes lie
 * in a second mapping, which takes real memory only where it is written. */
#include "emulator.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PINNED = -1, PAGE = 4096, ALIGNMENT = 2 << 20 };
typedef enum { UNREGISTERED, HOST, DEVICE } MemoryType;

typedef struct Block {
    char *address, *bytes;
    size_t size;
    int device; /* or PINNED */
    bool accounted_for; /* pinned memory that a copy has used, or that was filled with invented values */
    struct Block *next;
} Block;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Block *blocks;
static size_t used[MAX_DEVICES];

void lock_memory(void) { pthread_mutex_lock(&mutex); }

void unlock_memory(void) { pthread_mutex_unlock(&mutex); }

/* Or a child could be born with the lock held by a thread that it does not have. */
__attribute__((constructor)) static void survive_forks(void) {
    pthread_atfork(lock_memory, unlock_memory, unlock_memory);
}

static Block **find(const void *address) {
    Block **link = &blocks;
    while (*link && (uintptr_t)address - (uintptr_t)(*link)->address >= (*link)->size) link = &(*link)->next;
    return link;
}

static void add(Block block) {
    block.next = blocks;
    blocks = malloc(sizeof block);
    *blocks = block;
}

/* Takes the block that starts at this address out of the list. Its size is 0 if there is none. */
static Block take(const void *address, bool pinned) {
    Block taken = {0};
    lock_memory();
    Block **link = find(address), *block = *link;
    if (block && block->address == address && pinned == (block->device == PINNED)) {
        taken = *block;
        *link = block->next;
        free(block);
    }
    unlock_memory();
    return taken;
}

static MemoryType type_of(const void *address, int *device) {
    lock_memory();
    const Block *block = *find(address);
    MemoryType type = !block ? UNREGISTERED : block->device == PINNED ? HOST : DEVICE;
    *device = type == DEVICE ? block->device : 0;
    unlock_memory();
    return type;
}

bool is_on_device(const void *address) { return type_of(address, &(int){0}) == DEVICE; }

char *bytes_of(const void *address, size_t size, bool *on_device) {
    Block *block = *find(address);
    *on_device = block && block->device != PINNED;
    if (block) block->accounted_for = true;
    if (!*on_device) return (char *)address;
    size_t offset = (const char *)address - block->address;
    return size <= block->size - offset ? block->bytes + offset : NULL;
}

/* The host reads pinned memory unseen. So the reruns change it at once, to show whether it matters. They
 * spare what a copy has used, since frameworks keep their own data there. */
bool distrust_pinned_memory(void) {
    bool any = false;
    for (Block *block = blocks; block; block = block->next) {
        if (block->device != PINNED) continue;
        if (settings.fill && !block->accounted_for) memset(block->bytes, settings.fill, block->size);
        any = block->accounted_for = true;
    }
    return any;
}

size_t memory_in_use(void) {
    size_t total = 0;
    for (int device = 0; device < MAX_DEVICES; device++) total += used[device];
    return total;
}

static char *map_aligned(size_t size, int protection) {
    char *start =
        mmap(NULL, size + ALIGNMENT, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return NULL;
    size_t before = -(uintptr_t)start % ALIGNMENT, kept = (size + PAGE - 1) / PAGE * PAGE;
    munmap(start, before);
    munmap(start + before + kept, ALIGNMENT - before);
    return start + before;
}

Status reserve_addresses(void **address, size_t size, int device) {
    Block block = {map_aligned(size, PROT_NONE), map_aligned(size, PROT_READ | PROT_WRITE), size, device};
    if (!block.address || !block.bytes) return gap("cudaMalloc, for which the host has too few addresses");
    add(block);
    *address = block.address;
    return SUCCESS;
}

void assign_addresses(const void *address, int device) {
    Block *block = *find(address);
    if (block) block->device = device;
}

static Block unmap(void *address) {
    Block block = take(address, false);
    munmap(block.address, block.size);
    munmap(block.bytes, block.size);
    return block;
}

bool free_addresses(void *address) { return unmap(address).size; }

bool charge(int device, size_t size) {
    bool fits = size <= settings.memory - used[device];
    if (fits) used[device] += size;
    return fits;
}

void refund(int device, size_t size) { used[device] -= size; }

API Status cudaMalloc(void **address, size_t size) {
    *address = NULL;
    TRY(enter_context());
    TRY(require_no_assertion());
    if (!size) return SUCCESS;
    lock_memory();
    int device = current_device();
    Status status = charge(device, size) ? reserve_addresses(address, size, device) : fail(OUT_OF_MEMORY);
    unlock_memory();
    return status;
}
ALIAS(cuMemAlloc_v2, cudaMalloc);

API Status cudaFree(void *address) {
    TRY(enter_context());
    if (!address) return SUCCESS;
    Block block = unmap(address);
    if (!block.size) return fail(INVALID_VALUE);
    lock_memory();
    refund(block.device, block.size);
    unlock_memory();
    return SUCCESS;
}
ALIAS(cuMemFree_v2, cudaFree);

API Status cudaMemGetInfo(size_t *available, size_t *total) {
    TRY(enter_context());
    lock_memory();
    *available = settings.memory - used[current_device()];
    unlock_memory();
    *total = settings.memory;
    return SUCCESS;
}
ALIAS(cuMemGetInfo_v2, cudaMemGetInfo);

API Status cudaHostRegister(void *address, size_t size, unsigned flags) {
    TRY(enter_context());
    lock_memory();
    if (size) add((Block){address, address, size, PINNED});
    unlock_memory();
    return SUCCESS;
}
ALIAS(cuMemHostRegister_v2, cudaHostRegister);

API Status cudaHostUnregister(void *address) {
    take(address, true);
    return SUCCESS;
}
ALIAS(cuMemHostUnregister, cudaHostUnregister);

API Status cudaHostAlloc(void **address, size_t size, unsigned flags) {
    TRY(enter_context());
    if (posix_memalign(address, PAGE, size)) return fail(OUT_OF_MEMORY);
    return cudaHostRegister(*address, size, flags);
}
ALIAS(cuMemHostAlloc, cudaHostAlloc);

API Status cudaMallocHost(void **address, size_t size) { return cudaHostAlloc(address, size, 0); }
ALIAS(cuMemAllocHost_v2, cudaMallocHost);

API Status cudaFreeHost(void *address) {
    take(address, true);
    free(address);
    return SUCCESS;
}
ALIAS(cuMemFreeHost, cudaFreeHost);

typedef struct {
    MemoryType type;
    int device;
    void *on_device, *on_host;
} PointerAttributes;

typedef struct {
    MemoryType deprecated_type, type;
    int device;
    void *on_device, *on_host;
    int managed;
} PointerAttributesIn10;

API Status cudaPointerGetAttributes(void *attributes, void *address) {
    TRY(require_driver());
    int device;
    MemoryType type = type_of(address, &device);
    void *on_device = type == UNREGISTERED ? NULL : address, *on_host = type == DEVICE ? NULL : address;
    if (runtime_version() >= 11000)
        *(PointerAttributes *)attributes = (PointerAttributes){type, device, on_device, on_host};
    else if (type != UNREGISTERED)
        *(PointerAttributesIn10 *)attributes =
            (PointerAttributesIn10){type, type, device, on_device, on_host};
    else
        return fail(INVALID_VALUE);
    return SUCCESS;
}

API Status cuPointerGetAttribute(void *value, int attribute, void *address) {
    enum { CONTEXT = 1, MEMORY_TYPE = 2, DEVICE_ORDINAL = 9 };
    int device;
    MemoryType type = type_of(address, &device);
    if (type == UNREGISTERED) return INVALID_VALUE;
    if (attribute == CONTEXT) *(void **)value = context_of(device);
    else if (attribute == MEMORY_TYPE) *(int *)value = type;
    else if (attribute == DEVICE_ORDINAL) *(int *)value = device;
    else return gap("cuPointerGetAttribute");
    return SUCCESS;
}
