/* A pattern, a newline, and a value. Globs are compared with a matcher that is plainly right. */
#include <ctype.h>

#include "fuzz.h"
#include "rules/match/pattern.h"

static bool is_ascii(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text >= 0x80)
            return false;
    return true;
}

/* After each character of the glob, `reached` says which prefixes of the value it matches. */
static bool glob_matches(struct arena *arena, const char *glob, const char *value)
{
    size_t length = strlen(value);
    bool *reached = arena_alloc(arena, length + 1);
    reached[0] = true;
    for (; *glob; glob++) {
        if (*glob == '*') {
            for (size_t i = 1; i <= length; i++)
                reached[i] = reached[i] || reached[i - 1];
            continue;
        }
        for (size_t i = length; i > 0; i--)
            reached[i] =
                reached[i - 1] && (*glob == '?' || tolower(*glob) == tolower(value[i - 1]));
        reached[0] = false;
    }
    return reached[length];
}

void fuzz(struct arena *arena, const char *bytes, size_t length)
{
    char *rest = fuzz_text(arena, bytes, length);
    const char *text = strsep(&rest, "\n"), *value = text_or(rest, "");
    struct error error = {""};
    const struct pattern *pattern = pattern_compile(arena, text, &error);
    if (!pattern) {
        check_error(&error);
        return;
    }
    enum match_result result = pattern_test(pattern, value);
    if (*text == '/')
        return;
    CHECK(pattern_test(pattern, text) != MATCH_NO);
    if (is_ascii(text) && is_ascii(value))
        CHECK(result == (glob_matches(arena, text, value) ? MATCH_YES : MATCH_NO));
}
