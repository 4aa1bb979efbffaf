/* What a rule file can reach: the environment, files and the time zone database. */
#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "sections.h"
#include "tfbell/gateway/file.h"

#define MAX_NAMED_FILE (1 << 20)
#define SYSTEM_ZONES "/usr/share/zoneinfo"
#define SYSTEM_DATA_DIR "/var/lib/tfbell"

const char *config_path_beside(struct arena *arena, const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');
    if (path[0] != '/' && slash)
        return arena_printf(arena, "%.*s/%s", (int)(slash - file), file, path);
    return text_equal(path, "-") ? "./-" : arena_strdup(arena, path);
}

static const char *variable(void *context, const char *name)
{
    (void)context;
    return getenv(name);
}

static bool read_file(void *context, const char *path, struct buffer *out, struct error *error)
{
    (void)context;
    return file_read(path, MAX_NAMED_FILE, out, error);
}

static const char *locate(void *context, struct arena *arena, const char *path)
{
    struct config *config = context;
    const char *resolved = config_path_beside(config->arena, config->path, path);
    strings_add_once(config->arena, &config->files, resolved);
    return arena_strdup(arena, resolved);
}

static bool read_zone(void *context, const char *name, struct buffer *out)
{
    struct config *config = context;
    struct error error;
    /* Without dots, the name cannot leave the folder. */
    if (name[strspn(name, LETTERS_AND_DIGITS "/_+-")])
        return false;
    const char *folder = text_or(getenv("TZDIR"), SYSTEM_ZONES);
    if (read_file(config, arena_printf(config->arena, "%s/%s", folder, name), out, &error))
        return true;

    /* No two zones differ only in case, so "europe/london" has one meaning. */
    struct buffer any_case = {0};
    buffer_printf(&any_case, "%s/", folder);
    for (const char *c = name; *c; c++)
        buffer_printf(&any_case, *c == '/' ? "/" : "[%c%c]", tolower((unsigned char)*c),
                      toupper((unsigned char)*c));
    glob_t paths = {0};
    bool found = glob(buffer_text(&any_case), 0, NULL, &paths) == 0 &&
                 read_file(config, paths.gl_pathv[0], out, &error);
    globfree(&paths);
    buffer_free(&any_case);
    return found;
}

struct surroundings config_surroundings(struct config *config)
{
    return (struct surroundings){variable, read_file, locate, read_zone, config};
}

const char *config_default_data_dir(struct arena *arena)
{
    const char *from_systemd = text_or(getenv("STATE_DIRECTORY"), "");
    const char *state_home = text_or(getenv("XDG_STATE_HOME"), "");
    const char *home = text_or(getenv("HOME"), "");
    if (*from_systemd) /* a list, if the unit names several */
        return arena_strndup(arena, from_systemd, strcspn(from_systemd, ":"));
    if (*state_home == '/')
        return arena_printf(arena, "%s/tfbell", state_home);
    if (home[0] == '/' && home[1])
        return arena_printf(arena, "%s/.local/state/tfbell", home);
    return SYSTEM_DATA_DIR;
}
