/* Text behind a byte order mark. How its bytes are cut into pieces changes nothing. */
#include "fuzz.h"
#include "tfbell/base/encoding.h"

static struct buffer decode(const char *bytes, size_t length, size_t piece, bool *was_utf16)
{
    struct decoder decoder = {0};
    struct buffer out = {0};
    for (size_t at = 0; at < length; at += piece)
        decoder_feed(&decoder, &out, bytes + at, length - at < piece ? length - at : piece);
    *was_utf16 = decoder.from_utf16 != NULL;
    decoder_free(&decoder);
    return out;
}

void fuzz(struct arena *arena, const char *bytes, size_t length)
{
    bool was_utf16;
    struct buffer whole = decode(bytes, length, length, &was_utf16);
    struct buffer cut = decode(bytes, length, 1 + length % 7, &was_utf16);
    CHECK(whole.length == cut.length &&
          memcmp(buffer_text(&whole), buffer_text(&cut), cut.length) == 0);
    if (was_utf16)
        check_text(buffer_text(&whole));
    buffer_free(&whole);
    buffer_free(&cut);

    struct buffer lines = {0};
    encoding_read_lines(&lines, bytes, length);
    CHECK(text_is_clean(buffer_text(&lines), lines.length));
    CHECK(!strchr(buffer_finish(&lines, arena), '\r'));
}
