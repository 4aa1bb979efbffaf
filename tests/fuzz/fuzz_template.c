/* A template. One that passes its check fills to UTF-8, and no value escapes its escaping. */
#include "fuzz.h"
#include "tfbell/rules/template.h"

static void add_nothing(struct buffer *out, const char *text)
{
    (void)out;
    check_text(text);
}

void fuzz(struct arena *arena, const char *bytes, size_t length)
{
    const char *template = fuzz_text(arena, bytes, length);
    struct tf_event full = fuzz_event(arena, KIND_DRIFT_DETECTED), bare = tf_event_of(KIND_OTHER);
    struct error error = {""};
    if (!template_check(template, &error)) {
        check_error(&error);
        return;
    }
    const char *filled = template_text(arena, template, &full);
    check_text(filled);
    check_text(template_text(arena, template, &bare));
    CHECK(template_has_placeholders(template) || text_equal(filled, template));

    struct buffer unescaped = {0};
    template_fill(&unescaped, template, &full, add_nothing, add_nothing);
    CHECK(unescaped.length == 0);
    buffer_free(&unescaped);
}
