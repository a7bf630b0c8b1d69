/* Sends every CUDA function that a library defines to the emulator, by overwriting its start in memory.
 *
 * Preloading alone misses a runtime that is linked statically, a library that is used through dlsym, and
 * functions that are newer than the symbol table. Files on disk are never changed. */
#include "emulator.h"
#include "redirect.h"

#include <ctype.h>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* x86-64 code for a jump to any address, which changes no register. */
typedef struct __attribute__((packed)) {
    uint8_t jump_to_what_follows[6];
    void *target;
} Jump;

typedef struct {
    const char *file; /* its contents, which include the tables that the loader does not map */
    uintptr_t base;
    bool writable;
} Module;

static bool is_gpu_function(const char *name) {
    if (!strchr("cn_", name[0])) return false;
    bool named = false;
    for (const Library *library = LIBRARIES; library->prefix && !named; library++) {
        size_t length = strlen(library->prefix);
        named = !strncmp(name, library->prefix, length) && isupper(name[length]);
    }
    if (!named || strchr(name, '.')) return false; /* a dot marks a fragment that a compiler split off */
    for (const char *const *part = HOST_ONLY; *part; part++)
        if (strstr(name, *part)) return own_function(name) != NULL;
    return true;
}

static bool protect_code(const Module *module, int protection) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)module->file;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(module->file + header->e_phoff);
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        uintptr_t start = module->base + segment->p_vaddr, page = start & -(uintptr_t)getpagesize();
        int kept = segment->p_flags & PF_W ? PROT_WRITE : 0;
        if (mprotect((void *)page, start + segment->p_memsz - page, protection | kept)) return false;
    }
    return true;
}

static void redirect_table(Module *module, const Elf64_Shdr *table, const Elf64_Shdr *strings) {
    const Elf64_Sym *symbols = (const Elf64_Sym *)(module->file + table->sh_offset);
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbol; symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF) continue;
        const char *name = module->file + strings->sh_offset + symbol->st_name;
        /* One that is too short can only pass the call on to another. */
        if (symbol->st_size < sizeof(Jump) || !is_gpu_function(name)) continue;
        if (!module->writable && !(module->writable = protect_code(module, PROT_READ | PROT_WRITE))) {
            gap("CUDA code that this system does not allow to be redirected");
            return;
        }
        note_linked_function(name);
        *(Jump *)(module->base + symbol->st_value) = (Jump){{0xFF, 0x25}, stand_in_for(name)};
    }
}

static void redirect(Module module) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)module.file;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(module.file + header->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++)
        if (section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM)
            redirect_table(&module, section, &sections[section->sh_link]);
    if (module.writable) protect_code(&module, PROT_READ | PROT_EXEC);
}

/* A profiler's hook, which each library calls if it exists: once relocated, and before its constructors. */
API void __gmon_start__(void) {
    Dl_info caller, self;
    struct link_map *library;
    struct stat about;
    if (!dladdr1(__builtin_return_address(0), &caller, (void **)&library, RTLD_DL_LINKMAP)) return;
    if (!dladdr(redirect, &self) || self.dli_fbase == caller.dli_fbase) return;
    int descriptor = open(library->l_name, O_RDONLY | O_CLOEXEC); /* the program itself has no name here */
    if (descriptor < 0) return;
    char *file = fstat(descriptor, &about) ? MAP_FAILED
                                           : mmap(NULL, about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED) return;
    redirect((Module){file, library->l_addr});
    munmap(file, about.st_size);
}
