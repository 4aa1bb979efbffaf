/* Arenas, arrays, buffers and hash tables. */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "arena_test.h"
#include "tfbell/base/buffer.h"
#include "tfbell/base/table.h"

static void allocations_are_zeroed_aligned_and_apart(void **state)
{
    static const char zeroes[3000];
    char *blocks[100];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = arena_alloc(*state, 1 + i * 29);
        assert_int_equal((uintptr_t)blocks[i] % alignof(max_align_t), 0);
        assert_memory_equal(blocks[i], zeroes, 1 + i * 29);
        memset(blocks[i], (int)i + 1, 1 + i * 29);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_int_equal(blocks[i][0], i + 1);
        assert_int_equal(blocks[i][i * 29], i + 1);
    }
}

static void text_is_copied_whole_at_any_length(void **state)
{
    assert_null(arena_strdup(*state, NULL));
    assert_null(xstrdup(NULL));
    assert_string_equal(arena_strndup(*state, "abc", 2), "ab");
    assert_string_equal(arena_strndup(*state, NULL, 0), "");
    for (int width = 250; width < 260; width++) {
        const char *text = arena_printf(*state, "%*d", width, 7);
        assert_int_equal(strlen(text), width);
        assert_int_equal(text[width - 1], '7');
    }
}

struct farewell {
    struct buffer *out;
    char letter;
};

static void say_farewell(void *resource)
{
    const struct farewell *farewell = resource;
    buffer_add_char(farewell->out, farewell->letter);
}

static void cleanups_run_latest_first_while_the_arena_is_whole(void **state)
{
    struct buffer out = {0};
    struct arena *arena = arena_new();
    for (const char *letter = "abc"; *letter; letter++) {
        struct farewell *farewell = ARENA_NEW(arena, struct farewell);
        *farewell = (struct farewell){&out, *letter};
        arena_defer(arena, say_farewell, farewell);
    }
    assert_int_equal(out.length, 0);
    arena_free(arena);
    assert_string_equal(buffer_finish(&out, *state), "cba");
}

static void an_array_keeps_its_items_and_zeroes_a_reused_place(void **state)
{
    ARRAY(size_t) numbers = {0};
    for (size_t i = 0; i < 1000; i++)
        *ARRAY_ADD(*state, &numbers) = i;
    for (size_t i = 0; i < numbers.count; i++)
        assert_int_equal(numbers.items[i], i);
    numbers.count = 500;
    assert_int_equal(*ARRAY_ADD(*state, &numbers), 0);
}

static void a_buffer_is_text_from_the_start(void **state)
{
    struct buffer buffer = {0};
    buffer_truncate(&buffer, 0);
    assert_string_equal(buffer_text(&buffer), "");
    assert_string_equal(buffer_finish(&buffer, *state), "");

    buffer_printf(&buffer, "%lld", (long long)INT64_MIN);
    buffer_add_char(&buffer, ' ');
    buffer_printf(&buffer, "%d", 0);
    buffer_add(&buffer, " and more");
    buffer_truncate(&buffer, 1000);
    buffer_truncate(&buffer, buffer.length - strlen(" more"));
    assert_string_equal(buffer_finish(&buffer, *state), "-9223372036854775808 0 and");
}

static void a_buffer_loses_nothing_where_it_has_to_grow(void **state)
{
    for (int width = 990; width < 1010; width++) {
        struct buffer buffer = {0};
        buffer_add_bytes(&buffer, "a\0b", 3);
        buffer_printf(&buffer, "%*s", width, "end");
        assert_int_equal(buffer.length, 3 + width);
        const char *text = buffer_finish(&buffer, *state);
        assert_memory_equal(text, "a\0b", 3);
        assert_string_equal(text + width, "end");
        assert_true(!buffer.data && buffer.length == 0);
    }
}

static void a_table_copies_keys_and_gives_back_what_it_replaces(void **state)
{
    struct table table = {0};
    int first, second;
    char key[] = "key";
    assert_null(table_get(&table, key));
    assert_null(table_remove(&table, key));
    assert_null(table_put(&table, key, &first));
    key[0] = 'K';
    assert_null(table_get(&table, key));
    assert_ptr_equal(table_put(&table, "key", &second), &first);
    assert_int_equal(table.count, 1);
    assert_ptr_equal(table_remove(&table, "key"), &second);
    assert_int_equal(table.count, 0);
    table_clear(&table, NULL);
}

static void add_up(const char *key, void *value, void *sum)
{
    assert_string_equal(key, value);
    *(long *)sum += strtol(key, NULL, 10);
}

static void a_table_keeps_every_entry_through_growth_and_removal(void **state)
{
    struct table table = {0};
    for (int i = 0; i < 2000; i++) {
        const char *key = arena_printf(*state, "%d", i);
        table_put(&table, key, xstrdup(key));
    }
    for (int i = 0; i < 2000; i += 2)
        free(table_remove(&table, arena_printf(*state, "%d", i)));
    for (int i = 0; i < 2000; i++)
        assert_int_equal(table_get(&table, arena_printf(*state, "%d", i)) != NULL, i % 2);

    long sum = 0;
    table_each(&table, add_up, &sum);
    assert_int_equal(sum, 1000 * 1000);
    table_clear(&table, free);
    assert_null(table_get(&table, "1"));
}

static void joining_strings_gives_what_printf_would(void **state)
{
    for (int length = 240; length < 270; length++) {
        const char *filler = arena_printf(*state, "%0*d", length, 0);
        const char *joined = arena_printf(*state, "<%s|%s>", filler, "end");
        assert_int_equal(strlen(joined), length + 6);
        assert_string_equal(joined + 1 + length, "|end>");
    }
    assert_string_equal(arena_printf(*state, "%s is 100%% %d", "a", 7), "a is 100% 7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(allocations_are_zeroed_aligned_and_apart),
        ARENA_TEST(text_is_copied_whole_at_any_length),
        ARENA_TEST(cleanups_run_latest_first_while_the_arena_is_whole),
        ARENA_TEST(an_array_keeps_its_items_and_zeroes_a_reused_place),
        ARENA_TEST(a_buffer_is_text_from_the_start),
        ARENA_TEST(a_buffer_loses_nothing_where_it_has_to_grow),
        ARENA_TEST(a_table_copies_keys_and_gives_back_what_it_replaces),
        ARENA_TEST(a_table_keeps_every_entry_through_growth_and_removal),
        ARENA_TEST(joining_strings_gives_what_printf_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
