/* Polling with stat follows what inotify does not: Kubernetes swaps a symlink above the file. */
#include "watch.h"

#include <string.h>
#include <sys/stat.h>

static struct hash_text state_of(const struct strings *files)
{
    struct buffer state = {0};
    for (size_t i = 0; i < files->count; i++) {
        struct stat file;
        if (stat(files->items[i], &file) != 0 || !S_ISREG(file.st_mode))
            file = (struct stat){0};
        int64_t facts[] = {(int64_t)file.st_ino, file.st_size, file.st_ctim.tv_sec,
                           file.st_ctim.tv_nsec};
        buffer_add_bytes(&state, facts, sizeof facts);
    }
    struct hash_text hash = hash_bytes(buffer_text(&state), state.length);
    buffer_free(&state);
    return hash;
}

void watch_reset(struct watch *watch, const struct strings *files)
{
    watch->loaded = watch->seen = state_of(files);
}

const char *watch_find_pipe(const struct strings *files)
{
    struct stat file;
    for (size_t i = 0; i < files->count; i++)
        if (stat(files->items[i], &file) == 0 && S_ISFIFO(file.st_mode))
            return files->items[i];
    return NULL;
}

bool watch_has_changed(struct watch *watch, const struct strings *files)
{
    struct hash_text before = watch->seen;
    watch->seen = state_of(files);
    return strcmp(watch->seen.text, before.text) == 0 &&
           strcmp(watch->seen.text, watch->loaded.text) != 0;
}
