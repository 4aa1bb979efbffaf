/* Errors in words. */
#include "tfbell/base/error.h"

#include <string.h>

#include "tfbell/base/text.h"

static bool keep(struct error *error, struct buffer *text)
{
    size_t length = text_fit(buffer_text(text), sizeof error->text - 1);
    memcpy(error->text, buffer_text(text), length);
    error->text[length] = '\0';
    buffer_free(text);
    return false;
}

bool error_set(struct error *error, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return keep(error, &text);
}

bool error_prefix(struct error *error, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    buffer_printf(&text, ": %s", error->text);
    return keep(error, &text);
}
