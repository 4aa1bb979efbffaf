/* A rule file can name any file and variable, so the linker's --wrap hands the targets these in
 * place of the machine's. */
#include <errno.h>

#include "fuzz.h"

#define ZONES "/zones"

struct buffer fuzz_team_file;

char *__wrap_getenv(const char *name);
int __wrap_access(const char *path, int mode);
bool __wrap_file_read(const char *path, size_t limit, struct buffer *out, struct error *error);

char *__wrap_getenv(const char *name)
{
    static const struct pair variables[] = {
        {"TZDIR", ZONES},        {"URL", "https://peer.invalid/hook"},
        {"SECRET", "s3cr3t"},    {"EMPTY", ""},
        {"LINES", "one\r\ntwo"}, {"BINARY", "\xFF\xFE"},
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (text_equal(variables[i].name, name))
            return (char *)variables[i].value;
    return NULL;
}

int __wrap_access(const char *path, int mode)
{
    (void)mode;
    errno = ENOENT;
    return text_ends_with(path, ".pem") ? 0 : -1;
}

/* No transitions and one type, twice over, and then the rule for all times. */
static void add_zone(struct buffer *out)
{
    static const char block[54] = {
        'T', 'Z', 'i', 'f', '2', [39] = 1, [43] = 4, [50] = 'C', 'E', 'T'};
    buffer_add_bytes(out, block, sizeof block);
    buffer_add_bytes(out, block, sizeof block);
    buffer_add(out, "\nCET-1CEST,M3.5.0,M10.5.0/3\n");
}

bool __wrap_file_read(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    (void)limit;
    if (text_equal(path, ZONES "/Europe/Berlin"))
        add_zone(out);
    else if (text_ends_with(path, "team.yaml"))
        buffer_add_bytes(out, buffer_text(&fuzz_team_file), fuzz_team_file.length);
    else if (text_ends_with(path, "secret"))
        buffer_add(out, "\xEF\xBB\xBFs3cr3t\r\n");
    else
        return error_set(error, "cannot read %s: No such file or directory", path);
    return true;
}
