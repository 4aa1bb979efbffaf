/* Collects what is wrong with a file, and words it as a compiler would. */
#include "tfbell/rules/document.h"

#define MAX_LISTED 100 /* errors, and as many warnings */
#define MAX_TEXT 600
#define MAX_QUOTED_WORD 80
#define MAX_CHOICES_SHOWN 12

static bool comes_before(struct position a, struct position b)
{
    return a.line != b.line ? a.line < b.line : a.column < b.column;
}

/* A fault inside an anchor is met once for each alias of it. */
static bool is_listed(const struct diagnostics *diagnostics, struct position at, const char *text)
{
    for (size_t i = 0; i < diagnostics->list.count; i++) {
        const struct diagnostic *old = &diagnostics->list.items[i];
        if (old->at.line == at.line && old->at.column == at.column && text_equal(old->text, text))
            return true;
    }
    return false;
}

static void insert_in_order(struct diagnostics *diagnostics, struct diagnostic diagnostic)
{
    struct diagnostic *slot = ARRAY_ADD(diagnostics->arena, &diagnostics->list);
    for (; slot > diagnostics->list.items && comes_before(diagnostic.at, slot[-1].at); slot--)
        *slot = slot[-1];
    *slot = diagnostic;
    diagnostics->warnings += diagnostic.warning;
}

bool diagnostics_are_full(const struct diagnostics *diagnostics)
{
    return diagnostics->list.count - diagnostics->warnings >= MAX_LISTED;
}

PRINTF_LIKE(4, 0)
static void record(struct diagnostics *diagnostics, struct position at, bool warning,
                   const char *format, va_list arguments)
{
    if (warning ? diagnostics->warnings >= MAX_LISTED : diagnostics_are_full(diagnostics)) {
        diagnostics->overflowed = true;
        return;
    }
    struct arena *scratch = arena_new();
    struct buffer raw = {0};
    buffer_vprintf(&raw, format, arguments);
    const char *text = text_one_line(scratch, text_shorten(scratch, buffer_text(&raw), MAX_TEXT));
    if (!is_listed(diagnostics, at, text))
        insert_in_order(diagnostics,
                        (struct diagnostic){at, warning, arena_strdup(diagnostics->arena, text)});
    buffer_free(&raw);
    arena_free(scratch);
}

bool diagnose(struct diagnostics *diagnostics, struct position at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(diagnostics, at, false, format, arguments);
    va_end(arguments);
    diagnostics->errors++;
    return false;
}

void diagnose_warning(struct diagnostics *diagnostics, struct position at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(diagnostics, at, true, format, arguments);
    va_end(arguments);
    diagnostics->doubts++;
}

void diagnose_absence(struct diagnostics *diagnostics, struct position at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(diagnostics, at, true, format, arguments);
    va_end(arguments);
}

bool diagnose_unknown(struct diagnostics *diagnostics, struct position at, const char *what,
                      const char *word, const char *const *known, size_t count)
{
    if (diagnostics_are_full(diagnostics))
        return diagnose(diagnostics, at, "unknown %s", what);
    struct buffer advice = {0};
    const char *nearest = text_nearest(word, known, count);
    if (nearest) {
        buffer_printf(&advice, "; did you mean \"%s\"?", nearest);
    } else if (count <= MAX_CHOICES_SHOWN) {
        for (size_t i = 0; i < count; i++)
            buffer_printf(&advice, "%s%s", i == 0 ? "; the choices are " : ", ", known[i]);
    }
    diagnose(diagnostics, at, "unknown %s \"%.*s\"%s", what, (int)text_fit(word, MAX_QUOTED_WORD),
             word, buffer_text(&advice));
    buffer_free(&advice);
    return false;
}

void diagnostics_format(struct diagnostics *diagnostics, struct buffer *out)
{
    const char *file = text_or(diagnostics->file, "-");
    for (size_t i = 0; i < diagnostics->list.count; i++) {
        const struct diagnostic *one = &diagnostics->list.items[i];
        buffer_printf(out, "%s:%d:%d: %s%s\n", file, one->at.line, one->at.column,
                      one->warning ? "warning: " : "", one->text);
    }
    if (diagnostics->overflowed)
        buffer_printf(out, "%s: there is more; only the first %d are shown\n", file, MAX_LISTED);
}
