/* Kernels. A launch is refused where a GPU would refuse it: for its shape, or for want of code for this
 * architecture. Otherwise it is skipped. */
#include "emulator.h"
#include "hardware.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    unsigned x, y, z;
} Dim3;

typedef struct {
    Dim3 grid, block;
    size_t shared_memory;
    Stream stream;
} Configuration;

/* A fat binary holds one image for each architecture that its kernels were compiled for. */
typedef struct {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} FatHeader;

typedef struct {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size, options;
    uint16_t minor, major;
    uint32_t architecture;
} FatImage;

typedef struct {
    uint32_t magic, version;
    const FatHeader *header;
} FatBinary;

typedef struct Kernel {
    const void *stub; /* the host function that stands for it */
    const char *name;
    const FatBinary *binary; /* or NULL */
    struct Kernel *next;
} Kernel;

enum { BUCKETS = 65521, MAX_NESTING = 16, PTX = 1 };
static const uint32_t FAT_MAGIC = 0xBA55ED50;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Kernel *kernels[BUCKETS];
static _Thread_local Configuration pending[MAX_NESTING];
static _Thread_local unsigned depth;

API const FatBinary **__cudaRegisterFatBinary(const FatBinary *binary) {
    const FatBinary **handle = malloc(sizeof *handle);
    *handle = binary;
    return handle;
}

static void add_kernel(const void *stub, const char *name, const FatBinary *binary) {
    Kernel *kernel = malloc(sizeof *kernel), **bucket = &kernels[(uintptr_t)stub % BUCKETS];
    pthread_mutex_lock(&mutex);
    *kernel = (Kernel){stub, name, binary, *bucket};
    *bucket = kernel;
    pthread_mutex_unlock(&mutex);
}

/* Its further parameters are of no use here. */
API void __cudaRegisterFunction(const FatBinary **handle, const void *stub, char *symbol, const char *name) {
    add_kernel(stub, name, *handle);
}

/* For a kernel that was compiled at run time, as Triton's are. */
API Status cuModuleGetFunction(Handle *function, Handle module, const char *name) {
    make_handle(function);
    add_kernel(*function, strdup(name), NULL);
    return SUCCESS;
}

static const Kernel *find(const void *stub) {
    pthread_mutex_lock(&mutex);
    const Kernel *kernel = kernels[(uintptr_t)stub % BUCKETS];
    pthread_mutex_unlock(&mutex);
    while (kernel && kernel->stub != stub) kernel = kernel->next;
    return kernel;
}

/* Machine code runs on later GPUs of its own generation. PTX is compiled for any later one. */
static bool suits_device(const FatHeader *header) {
    if (header->magic != FAT_MAGIC) return true;
    const char *at = (const char *)header + header->header_size, *end = at + header->size;
    while (at < end) {
        const FatImage *image = (const FatImage *)at;
        int built_for = image->architecture;
        bool same_generation = built_for / 10 == settings.capability / 10;
        if (built_for <= settings.capability && (image->kind == PTX || same_generation)) return true;
        at += image->header_size + image->size;
    }
    return false;
}

static bool fits_device(Dim3 grid, Dim3 block) {
    uint64_t threads = (uint64_t)block.x * block.y * block.z;
    return grid.x && grid.y && grid.z && grid.x <= INT32_MAX && grid.y <= MAX_GRID_YZ &&
           grid.z <= MAX_GRID_YZ && threads && threads <= THREADS_PER_BLOCK && block.z <= MAX_BLOCK_Z;
}

static Status launch(const void *stub, Dim3 grid, Dim3 block) {
    TRY(enter_context());
    TRY(require_no_assertion());
    const Kernel *kernel = find(stub);
    if (kernel && kernel->binary && !suits_device(kernel->binary->header)) return fail(NO_KERNEL_IMAGE);
    if (!fits_device(grid, block)) return fail(INVALID_CONFIGURATION);
    return skip(kernel ? kernel->name : "a kernel");
}

API Status cudaLaunchKernel(const void *stub, Dim3 grid, Dim3 block, void **arguments, size_t shared_memory,
                            Stream stream) {
    return launch(stub, grid, block);
}
ALIAS(cudaLaunchCooperativeKernel, cudaLaunchKernel);
ALIAS(__cudaLaunchKernel, cudaLaunchKernel);

API Status cudaLaunchKernelExC(const Configuration *configuration, const void *stub, void **arguments) {
    return launch(stub, configuration->grid, configuration->block);
}

/* The driver's launches. Their shapes are not checked. */
API Status cuLaunchKernel(Handle function) {
    TRY(require_no_assertion());
    const Kernel *kernel = find(function);
    return skip(kernel ? kernel->name : "a kernel");
}
ALIAS(cuLaunchCooperativeKernel, cuLaunchKernel);

API Status cuLaunchKernelEx(const void *configuration, Handle function) { return cuLaunchKernel(function); }

/* CUDA 13 launches through a handle. The stub's address serves as one. */
API Status __cudaGetKernel(const void **kernel, const void *stub) {
    *kernel = stub;
    return SUCCESS;
}
ALIAS(cudaGetFuncBySymbol, __cudaGetKernel);

/* The two halves of kernel<<<grid, block>>>(...). */
API Status __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared_memory, Stream stream) {
    pending[depth++ % MAX_NESTING] = (Configuration){grid, block, shared_memory, stream};
    return SUCCESS;
}

API Status __cudaPopCallConfiguration(Dim3 *grid, Dim3 *block, size_t *shared_memory, Stream *stream) {
    const Configuration *top = &pending[--depth % MAX_NESTING];
    *grid = top->grid;
    *block = top->block;
    *shared_memory = top->shared_memory;
    *stream = top->stream;
    return SUCCESS;
}

enum { REGISTERS_PER_THREAD = 32 };

/* As far as every release has it. */
typedef struct {
    size_t shared_size, constant_size, local_size;
    int threads_per_block, registers, ptx_version, binary_version;
    int cache_mode, dynamic_shared_size, shared_carveout;
} FunctionAttributes;

API Status cudaFuncGetAttributes(FunctionAttributes *attributes, const void *stub) {
    *attributes = (FunctionAttributes){
        .threads_per_block = THREADS_PER_BLOCK,
        .registers = REGISTERS_PER_THREAD,
        .ptx_version = settings.capability,
        .binary_version = settings.capability,
        .dynamic_shared_size = SHARED_PER_BLOCK,
    };
    return SUCCESS;
}

API Status cuFuncGetAttribute(int *value, int attribute, Handle function) {
    enum { MAX_THREADS = 0, NUM_REGISTERS = 4 };
    *value = attribute == MAX_THREADS     ? THREADS_PER_BLOCK
             : attribute == NUM_REGISTERS ? REGISTERS_PER_THREAD
                                          : 0;
    return SUCCESS;
}

API Status cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub, int block_size,
                                                         size_t shared_memory) {
    *blocks = 2;
    return SUCCESS;
}
ALIAS(cuOccupancyMaxActiveBlocksPerMultiprocessor, cudaOccupancyMaxActiveBlocksPerMultiprocessor);

API Status cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub,
                                                                  int block_size, size_t shared_memory,
                                                                  unsigned flags) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, block_size, shared_memory);
}
ALIAS(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
      cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags);
