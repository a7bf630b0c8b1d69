/* What the agent tells the emulator, through variables, and what it reads back: one line an event. */
#include "emulator.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_GAPS = 200 };

Settings settings;

static unsigned long long number(const char *name) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : 0;
}

/* Read before the check runs, so that it cannot change them. With no journal, there is no device. */
__attribute__((constructor)) static void read_settings(void) {
    const char *journal = getenv("REPRO_EMULATOR_JOURNAL");
    unsigned long long count = number("REPRO_EMULATOR_COUNT");
    settings = (Settings){
        .count = journal && count <= MAX_DEVICES ? count : 0,
        .memory = number("REPRO_EMULATOR_MEMORY"),
        .capability = number("REPRO_EMULATOR_CAPABILITY"),
        .fill = number("REPRO_EMULATOR_FILL"),
        .journal = strdup(journal ? journal : "/dev/null"),
    };
}

/* Opened each time, since a check may close descriptors. To go on unrecorded would be to lie. */
void record(const char *kind, const char *what) {
    int file = open(settings.journal, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0 || dprintf(file, "%s\t%.200s\n", kind, what) < 0) {
        perror("the emulator cannot write its journal");
        abort();
    }
    close(file);
}

/* A kernel's name is made readable, if the program has the C++ library for that. */
static void record_work(const char *kind, const char *work) {
    char *(*demangle)(const char *, char *, size_t *, int *) = NULL;
    void *library = strncmp(work, "_Z", 2) ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (library) demangle = dlsym(library, "__cxa_demangle");
    char *readable = demangle ? demangle(work, NULL, NULL, &(int){0}) : NULL;
    record(kind, readable ? readable : work);
    free(readable);
}

int skip(const char *work) {
    static atomic_bool recorded, recorded_pinned;
    /* After a failed assertion, nothing can be read back. */
    if (rehearsed(LAUNCHED, work) || has_failed_assertion()) return SUCCESS;
    lock_memory();
    distrust_everything();
    bool any_pinned = distrust_pinned_memory();
    unlock_memory();
    if (!atomic_exchange(&recorded, true)) record_work("skip", work);
    if (any_pinned && !atomic_exchange(&recorded_pinned, true)) record_work("pinned", work);
    return SUCCESS;
}

int gap(const char *call) {
    static atomic_long seen;
    if (!rehearsed(REFUSED, call) && seen++ < MAX_GAPS) record("gap", call);
    for (const Library *library = LIBRARIES; library->prefix; library++)
        if (!strncmp(call, library->prefix, strlen(library->prefix))) return library->unsupported;
    return NOT_SUPPORTED;
}

void invent(const char *what, void *into, size_t size) {
    static atomic_bool recorded;
    bool guessed = rehearsed(GUESSED, what); /* always as zero, since it may be taken for a size */
    if (!guessed && !atomic_exchange(&recorded, true)) record("read", what);
    memset(into, guessed ? 0 : settings.fill, size);
}
