/* UTF-16, which is what Windows PowerShell makes of `command > file`. */
#include "tfbell/base/text.h"

bool text_is_utf16(const char *bytes, size_t length)
{
    const unsigned char *at = (const unsigned char *)bytes;
    return length >= 2 && ((at[0] == 0xFF && at[1] == 0xFE) || (at[0] == 0xFE && at[1] == 0xFF));
}

static uint32_t unit_at(const char *bytes, size_t offset)
{
    const unsigned char *at = (const unsigned char *)bytes;
    size_t high = at[0] == 0xFF;
    return (uint32_t)at[offset + high] << 8 | at[offset + !high];
}

static void add_code_point(struct buffer *out, uint32_t point)
{
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int tail = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    buffer_add_char(out, (char)(leads[tail] | point >> (6 * tail)));
    while (tail-- > 0)
        buffer_add_char(out, (char)(0x80 | (point >> (6 * tail) & 0x3F)));
}

void text_from_utf16(struct buffer *out, const char *bytes, size_t length)
{
    for (size_t at = 2; at + 2 <= length; at += 2) {
        uint32_t point = unit_at(bytes, at);
        uint32_t next = at + 4 <= length ? unit_at(bytes, at + 2) : 0;
        if ((point & 0xFC00) == 0xD800 && (next & 0xFC00) == 0xDC00) {
            point = 0x10000 + ((point & 0x3FF) << 10 | (next & 0x3FF));
            at += 2;
        } else if (point == 0 || (point & 0xF800) == 0xD800) {
            point = 0xFFFD;
        }
        add_code_point(out, point);
    }
}
