/* Hashes, signatures and their encodings. */
#include <string.h>

#include "arena_test.h"
#include "tfbell/base/hash.h"

static const char *as_hex(struct arena *arena, struct mac mac)
{
    struct buffer out = {0};
    hex_encode(&out, mac.bytes, mac.length);
    return buffer_finish(&out, arena);
}

/* Stored ids are made of these, so they must never change. */
static void identities_are_the_start_of_sha256(void **state)
{
    assert_string_equal(hash_bytes("abc", 3).text, "ba7816bf8f01cfea414140de");
    assert_string_equal(HASH_OF("a", NULL, "").text, "3065285cbadca427393e2782");
}

static void parts_do_not_run_into_each_other(void **state)
{
    assert_string_not_equal(HASH_OF("ab", "c").text, HASH_OF("a", "bc").text);
    assert_string_not_equal(HASH_OF("a", NULL).text, HASH_OF("a", "").text);
    assert_string_not_equal(HASH_OF("a", "").text, HASH_OF("a").text);
}

static void signatures_match_case_2_of_rfc_4231(void **state)
{
    const char *data = "what do ya want for nothing?";
    assert_string_equal(as_hex(*state, hmac_sha256("Jefe", 4, data, strlen(data))),
                        "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
    assert_string_equal(as_hex(*state, hmac_sha512("Jefe", 4, data, strlen(data))),
                        "164b7a7bfcf819e2e395fbe73b56e0a387bd64222e831fd610270cd7ea250554"
                        "9758bf75c05a994a6d034f65f8f0e6fdcaeab1a34d4a6b4b636e070a38bce737");
}

static void secrets_are_equal_only_in_full(void **state)
{
    assert_true(secret_equal("secret", "secret"));
    assert_false(secret_equal("secret", "secre"));
    assert_false(secret_equal("", "secret"));
}

/* NULL if it is refused. */
static const char *decoded(struct arena *arena, const char *text, size_t length)
{
    struct buffer out = {0};
    bool is_base64 = base64_decode(&out, text, length);
    const char *bytes = buffer_finish(&out, arena);
    return is_base64 ? bytes : NULL;
}

static void base64_is_read_in_both_alphabets_padded_or_not(void **state)
{
    assert_string_equal(decoded(*state, "+/8=", 4), "\xFB\xFF");
    assert_string_equal(decoded(*state, "-_8", 3), "\xFB\xFF");
    assert_null(decoded(*state, "Zm9vY", 5));
    assert_null(decoded(*state, "Zm=v", 4));
    assert_null(decoded(*state, "Zm\0v", 4));
}

static void base64_comes_back_the_same_at_any_length(void **state)
{
    unsigned char bytes[400];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)(i * 7);
    for (size_t length = 1; length <= sizeof bytes; length++) {
        struct buffer out = {0};
        base64_encode(&out, bytes, length);
        assert_int_equal(out.length, (length + 2) / 3 * 4);
        assert_memory_equal(decoded(*state, out.data, out.length), bytes, length);
        buffer_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(identities_are_the_start_of_sha256),
        ARENA_TEST(parts_do_not_run_into_each_other),
        ARENA_TEST(signatures_match_case_2_of_rfc_4231),
        ARENA_TEST(secrets_are_equal_only_in_full),
        ARENA_TEST(base64_is_read_in_both_alphabets_padded_or_not),
        ARENA_TEST(base64_comes_back_the_same_at_any_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
