/* The driver's virtual memory API: addresses are reserved, and a device's memory is mapped to them.
 * The bytes stay with the address, so memory cannot be mapped a second time. */
#include "emulator.h"

#include <stdlib.h>

enum { ON_DEVICE = 1, GRANULARITY = 2 << 20 };

typedef struct {
    int type, shareable_as;
    int location_type, device;
} AllocationProperties;

typedef struct Allocation {
    size_t size;
    int device, references;
    char *address; /* where it is mapped */
    bool was_mapped;
    struct Allocation *next;
} Allocation;

static Allocation *allocations; /* under the memory lock */

static void release(Allocation *allocation) {
    if (--allocation->references) return;
    Allocation **link = &allocations;
    while (*link != allocation) link = &(*link)->next;
    *link = allocation->next;
    refund(allocation->device, allocation->size);
    free(allocation);
}

API Status cuMemGetAllocationGranularity(size_t *granularity, const AllocationProperties *properties,
                                         int option) {
    *granularity = GRANULARITY;
    return SUCCESS;
}

API Status cuMemAddressReserve(void **address, size_t size, size_t alignment, void *hint, uint64_t flags) {
    TRY(require_driver());
    lock_memory();
    Status status = reserve_addresses(address, size, current_device());
    unlock_memory();
    return status;
}

API Status cuMemAddressFree(void *address, size_t size) {
    return free_addresses(address) ? SUCCESS : INVALID_VALUE;
}

API Status cuMemCreate(Allocation **created, size_t size, const AllocationProperties *properties,
                       uint64_t flags) {
    if (properties->location_type != ON_DEVICE) return gap("cuMemCreate, for memory on the host");
    TRY(require_device(properties->device));
    lock_memory();
    bool fits = charge(properties->device, size);
    if (fits) {
        *created = malloc(sizeof **created);
        **created = (Allocation){size, properties->device, .references = 1, .next = allocations};
        allocations = *created;
    }
    unlock_memory();
    return fits ? SUCCESS : OUT_OF_MEMORY;
}

API Status cuMemRelease(Allocation *allocation) {
    lock_memory();
    release(allocation);
    unlock_memory();
    return SUCCESS;
}

API Status cuMemMap(char *address, size_t size, size_t offset, Allocation *allocation, uint64_t flags) {
    if (allocation->was_mapped) return gap("cuMemMap, of memory that was mapped before");
    lock_memory();
    allocation->address = address;
    allocation->was_mapped = true;
    allocation->references++;
    assign_addresses(address, allocation->device);
    unlock_memory();
    return SUCCESS;
}

API Status cuMemUnmap(char *address, size_t size) {
    lock_memory();
    for (Allocation *each = allocations, *next; each; each = next) {
        next = each->next;
        if (each->address < address || each->address >= address + size) continue;
        each->address = NULL;
        release(each);
    }
    unlock_memory();
    return SUCCESS;
}
