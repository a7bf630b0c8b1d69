/* cudaDeviceProp as one CUDA series lays it out, and the function that fills it.
 * properties.c includes this once for each layout, with SERIES and FILL defined. */

static void FILL(void *into, int ordinal) {
    struct {
        char name[256];
        Uuid uuid;
        char luid[8];
        unsigned luid_node_mask;
        size_t total_memory, shared_per_block;
        int registers_per_block, warp_size;
        size_t pitch;
        int threads_per_block, max_block[3], max_grid[3];
#if SERIES < 13
        int clock_khz;
#endif
        size_t constant_memory;
        int major, minor;
        size_t texture_alignment, texture_pitch_alignment;
#if SERIES < 13
        int overlap, processors, kernel_timeout, integrated, maps_host_memory, compute_mode;
        int texture_limits[26];
#else
        int processors, integrated, maps_host_memory;
        int texture_limits[25];
#endif
        int surface_limits[14];
        size_t surface_alignment;
        int concurrent_kernels, ecc, pci_bus, pci_device, pci_domain, tcc, copy_engines, unified_addressing;
#if SERIES < 13
        int memory_clock_khz;
#endif
        int bus_width, l2_size;
#if SERIES >= 11
        int persisting_l2_size;
#endif
        int threads_per_processor, stream_priorities, global_l1, local_l1;
        size_t shared_per_processor;
        int registers_per_processor, managed_memory, multi_gpu_board, board_group, host_atomics;
#if SERIES < 13
        int double_precision_ratio;
#endif
        int pageable_access, concurrent_managed_access, preemption, host_pointers, cooperative_launch;
#if SERIES < 13
        int cooperative_multi_device_launch;
#endif
        size_t shared_per_block_opt_in;
        int host_page_tables, direct_managed_access;
#if SERIES >= 11
        int blocks_per_processor, access_window_size;
        size_t reserved_shared_per_block;
#endif
    } device = {
        .name = DEVICE_NAME,
        .uuid = uuid_of(ordinal),
        .total_memory = settings.memory,
        .shared_per_block = SHARED_PER_BLOCK,
        .registers_per_block = REGISTERS,
        .warp_size = WARP_SIZE,
        .pitch = INT32_MAX,
        .threads_per_block = THREADS_PER_BLOCK,
        .max_block = {THREADS_PER_BLOCK, THREADS_PER_BLOCK, MAX_BLOCK_Z},
        .max_grid = {INT32_MAX, MAX_GRID_YZ, MAX_GRID_YZ},
        .constant_memory = CONSTANT_MEMORY,
        .major = settings.capability / 10,
        .minor = settings.capability % 10,
        .texture_alignment = TEXTURE_ALIGNMENT,
        .texture_pitch_alignment = 32,
        .processors = PROCESSORS,
        .maps_host_memory = true,
        .concurrent_kernels = true,
        .pci_bus = bus_of(ordinal),
        .copy_engines = COPY_ENGINES,
        .unified_addressing = true,
        .bus_width = BUS_WIDTH,
        .l2_size = L2_SIZE,
        .threads_per_processor = THREADS_PER_PROCESSOR,
        .stream_priorities = true,
        .shared_per_processor = SHARED_PER_PROCESSOR,
        .registers_per_processor = REGISTERS,
        .shared_per_block_opt_in = SHARED_PER_PROCESSOR,
#if SERIES < 13
        .clock_khz = CLOCK_KHZ,
        .memory_clock_khz = MEMORY_CLOCK_KHZ,
#endif
#if SERIES >= 11
        .blocks_per_processor = BLOCKS_PER_PROCESSOR,
#endif
    };
    _Static_assert(sizeof device == (SERIES == 10 ? 712 : SERIES == 11 ? 728 : 704), "the layout is wrong");
    memcpy(into, &device, sizeof device);
}

#undef SERIES
#undef FILL
