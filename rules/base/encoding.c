/* Byte order marks and UTF-16, on iconv. */
#include "tfbell/base/encoding.h"

#include <errno.h>
#include <string.h>

#include "tfbell/base/text.h"

static const struct {
    const char *bytes, *encoding;
} marks[] = {{"\xEF\xBB\xBF", NULL}, {"\xFF\xFE", "UTF-16LE"}, {"\xFE\xFF", "UTF-16BE"}};

/* Gives the length of the mark that the text starts with. Decides nothing on a part of one. */
static size_t read_mark(struct decoder *decoder, const char *bytes, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        size_t size = strlen(marks[i].bytes);
        if (memcmp(bytes, marks[i].bytes, length < size ? length : size) != 0)
            continue;
        if (length < size)
            return 0;
        iconv_t converter = marks[i].encoding ? iconv_open("UTF-8", marks[i].encoding) : NULL;
        decoder->from_utf16 = converter == (iconv_t)-1 ? NULL : converter;
        decoder->has_begun = true;
        return size;
    }
    decoder->has_begun = true;
    return 0;
}

/* Gives how many bytes are left, which are the start of a character. */
static size_t convert(iconv_t from_utf16, struct buffer *out, char *bytes, size_t length)
{
    for (;;) {
        size_t room = 2 * length;
        char *end = buffer_reserve(out, room);
        bool is_lone_surrogate =
            iconv(from_utf16, &bytes, &length, &end, &room) == (size_t)-1 && errno == EILSEQ;
        *end = '\0';
        out->length = (size_t)(end - out->data);
        if (!is_lone_surrogate)
            return length;
        buffer_add(out, "\xEF\xBF\xBD");
        bytes += 2;
        length -= 2;
    }
}

void decoder_feed(struct decoder *decoder, struct buffer *out, const char *bytes, size_t length)
{
    struct buffer *held = &decoder->held;
    if (held->length > 0) {
        buffer_add_bytes(held, bytes, length);
        bytes = held->data;
        length = held->length;
    }
    size_t mark = decoder->has_begun || length == 0 ? 0 : read_mark(decoder, bytes, length);
    size_t left = decoder->has_begun ? 0 : length;
    if (decoder->from_utf16 && length > mark)
        left = convert(decoder->from_utf16, out, (char *)bytes + mark, length - mark);
    else if (length > mark + left)
        buffer_add_bytes(out, bytes + mark, length - mark);

    struct buffer rest = {0};
    if (left > 0)
        buffer_add_bytes(&rest, bytes + length - left, left);
    buffer_free(held);
    *held = rest;
}

void decoder_free(struct decoder *decoder)
{
    if (decoder->from_utf16)
        iconv_close(decoder->from_utf16);
    buffer_free(&decoder->held);
    *decoder = (struct decoder){0};
}

void encoding_to_utf8(struct buffer *out, const char *bytes, size_t length)
{
    struct decoder decoder = {0};
    decoder_feed(&decoder, out, bytes, length);
    buffer_add_bytes(out, decoder.held.data, decoder.has_begun ? 0 : decoder.held.length);
    decoder_free(&decoder);
}

/* libyaml could do this, but gives no line for a bad byte, and secret files need it too. */
bool encoding_read_lines(struct buffer *out, const char *bytes, size_t length)
{
    struct buffer text = {0};
    encoding_to_utf8(&text, bytes, length);
    size_t clean = text_clean_span(text.data, text.length);
    for (size_t i = 0; i < clean; i++)
        if (text.data[i] != '\r' || text.data[i + 1] != '\n')
            buffer_add_char(out, text.data[i] == '\r' ? '\n' : text.data[i]);
    bool is_clean = clean == text.length;
    buffer_free(&text);
    return is_clean;
}
