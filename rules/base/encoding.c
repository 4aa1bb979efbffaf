/* Decodes text files. libyaml could, but it gives no line for a bad byte, and secret files need
 * the same treatment. */
#include "encoding.h"

#include <string.h>

#include "tfbell/base/text.h"

static const char byte_order_mark[] = "\xEF\xBB\xBF";

static size_t character_length(unsigned char first)
{
    return first < 0x80 ? 1 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
}

static bool add_utf8(struct buffer *out, const char *bytes, size_t length)
{
    size_t mark_length = strlen(byte_order_mark);
    bool marked = length >= mark_length && memcmp(bytes, byte_order_mark, mark_length) == 0;
    for (size_t at = marked ? mark_length : 0; at < length;) {
        size_t size = character_length((unsigned char)bytes[at]);
        if (size > length - at || !text_is_clean(bytes + at, size))
            return false;
        if (bytes[at] != '\r')
            buffer_add_bytes(out, bytes + at, size);
        else if (at + 1 == length || bytes[at + 1] != '\n')
            buffer_add_char(out, '\n');
        at += size;
    }
    return true;
}

bool encoding_decode(struct buffer *out, const char *bytes, size_t length)
{
    if (!text_is_utf16(bytes, length))
        return add_utf8(out, bytes, length);
    struct buffer converted = {0};
    text_from_utf16(&converted, bytes, length);
    bool clean = add_utf8(out, buffer_text(&converted), converted.length);
    buffer_free(&converted);
    return clean;
}
