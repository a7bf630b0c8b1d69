/* Messages between ranks. Each is a file, which its reader removes. So posting never waits. */
#include "nccl.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_FOLDER = 60, PATH_SIZE = 200, SHORTEST_PAUSE = 20, LONGEST_PAUSE = 5000 /* microseconds */ };

/* The agent gives each check a temporary folder, and removes it with any message that was never read. */
UniqueId new_unique_id(void) {
    static atomic_uint made;
    UniqueId id = {0};
    struct timespec now;
    const char *folder = getenv("TMPDIR");
    if (!folder || *folder != '/' || strlen(folder) > LONGEST_FOLDER || access(folder, W_OK)) folder = "/tmp";
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(id.prefix, sizeof id.prefix, "%s/nccl-%x-%x-%lx%08lx", folder, getpid(), made++, now.tv_sec,
             now.tv_nsec);
    return id;
}

static void name_message(char *path, const Communicator *communicator, Channel channel, int from, int to,
                         unsigned number) {
    snprintf(path, PATH_SIZE, "%.128s.%d.%d.%d.%u", communicator->id.prefix, channel, from, to, number);
}

/* The machine's fault, and so no verdict on the check. */
static NcclStatus lost(void) {
    gap("nccl: a message between ranks, which the temporary folder could not hold");
    return refuse(NCCL_SYSTEM_ERROR, "%s", strerror(errno));
}

NcclStatus post_message(Communicator *communicator, Channel channel, int peer, Header header, const void *bytes) {
    char path[PATH_SIZE], draft[PATH_SIZE + 1];
    name_message(path, communicator, channel, communicator->rank, peer, communicator->posted[channel][peer]++);
    snprintf(draft, sizeof draft, "%s~", path);
    FILE *file = fopen(draft, "wxe");
    if (!file) return lost();
    bool written = fwrite(&header, sizeof header, 1, file) && (!header.size || fwrite(bytes, header.size, 1, file));
    return fclose(file) || !written || rename(draft, path) ? lost() : NCCL_SUCCESS;
}

static FILE *wait_for(const char *path, const Communicator *communicator) {
    for (useconds_t pause = SHORTEST_PAUSE;; pause += pause < LONGEST_PAUSE ? pause / 4 : 0) {
        FILE *file = fopen(path, "re");
        if (file || errno != ENOENT || communicator->aborted) return file;
        usleep(pause);
    }
}

static Message *read_message(FILE *file) {
    Header header;
    Message *message = fread(&header, sizeof header, 1, file) ? malloc(sizeof header + header.size) : NULL;
    if (!message) return NULL;
    message->header = header;
    if (!header.size || fread(message->bytes, header.size, 1, file)) return message;
    free(message);
    return NULL;
}

NcclStatus take_message(Communicator *communicator, Channel channel, int peer, Terms terms, Message **message) {
    char path[PATH_SIZE];
    name_message(path, communicator, channel, peer, communicator->rank, communicator->taken[channel][peer]++);
    FILE *file = wait_for(path, communicator);
    if (!file && communicator->aborted) return gap("ncclCommAbort, while a collective waited");
    if (!file) return lost();
    unlink(path);
    *message = read_message(file);
    fclose(file);
    if (!*message) return lost();
    if (!memcmp(&(*message)->header.terms, &terms, sizeof terms)) return NCCL_SUCCESS;
    free(*message);
    return gap("nccl collectives that differ between ranks, which on GPUs may hang or mix up their data");
}
