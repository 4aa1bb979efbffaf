/* The log's forms, and its writer. */
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tfbell/base/json.h"
#include "tfbell/gateway/log.h"
#include "tfbell/gateway/worker.h"
#include "unit.h"

static int real_stderr;
static struct buffer written;

static int set_up(void **state)
{
    real_stderr = dup(STDERR_FILENO);
    log_configure(LOG_LEVEL_INFO, LOG_FORMAT_TEXT);
    int file = memfd_create("log", 0);
    dup2(file, STDERR_FILENO);
    return close(file);
}

static int tear_down(void **state)
{
    buffer_free(&written);
    dup2(real_stderr, STDERR_FILENO);
    return close(real_stderr);
}

static bool read_more(int fd)
{
    char bytes[65536];
    ssize_t length = read(fd, bytes, sizeof bytes);
    if (length > 0)
        buffer_add_bytes(&written, bytes, (size_t)length);
    return length > 0;
}

static const char *whole_log(void)
{
    lseek(STDERR_FILENO, 0, SEEK_SET);
    while (read_more(STDERR_FILENO))
        ;
    dup2(real_stderr, STDERR_FILENO);
    return buffer_text(&written);
}

static size_t count_of(const char *part)
{
    size_t count = 0, length = strlen(part);
    for (size_t at = 0; at + length <= written.length; at++)
        count += written.data[at] == *part && memcmp(written.data + at, part, length) == 0;
    return count;
}

static void values_are_quoted_only_as_needed(void **state)
{
    log_debug("too detailed");
    log_info("sent", "event", "evt_1", "rule", "two words", "absent", NULL, "empty", "", "attempt",
             log_number(-3).text);
    assert_string_equal(strchr(whole_log(), ' '),
                        " info sent event=evt_1 rule=\"two words\" empty=\"\" attempt=-3\n");
}

static void outside_text_cannot_forge_a_line(void **state)
{
    log_error("refused", "why", "a\"\\\r\n\x1b[2J\xc2\x9b\xe2\x80\xa8\xffé");
    assert_string_equal(
        strchr(whole_log(), ' '),
        " error refused why=\"a\\\"\\\\\\u000d\\n\\u001b[2J\\u009b\\u2028\uFFFDé\"\n");
}

static void json_gives_back_what_was_logged(void **state)
{
    log_configure(LOG_LEVEL_DEBUG, LOG_FORMAT_JSON);
    log_debug("it happened", "text", "a \"b\"\n\tç", "absent", NULL);
    struct arena *arena = arena_new();
    const cJSON *line = json_parse_stored(arena, whole_log());
    assert_int_equal(cJSON_GetArraySize(line), 4);
    assert_string_equal(json_string(line, "level"), "debug");
    assert_string_equal(json_string(line, "message"), "it happened");
    assert_string_equal(json_string(line, "text"), "a \"b\"\n\tç");
    arena_free(arena);
}

static void a_huge_value_is_cut(void **state)
{
    static char huge[100000];
    memset(huge, 'x', sizeof huge - 1);
    log_info("big", "value", huge, "after", "kept");
    assert_contains(whole_log(), "x… after=kept\n");
    assert_in_range(written.length, 8000, 9000);
}

static void log_many(void *finished)
{
    for (int i = 0; i < 1000; i++)
        log_info("busy", "whole", "line");
}

static void count_finished(void *finished)
{
    ++*(int *)finished;
}

static void lines_from_many_threads_stay_whole(void **state)
{
    struct event_base *base = event_base_new();
    struct worker_pool *pool = worker_pool_new(base, 4);
    int finished = 0;
    log_start_writer();
    for (int i = 0; i < 8; i++)
        worker_pool_run(pool, log_many, count_finished, &finished);
    while (finished < 8)
        event_base_loop(base, EVLOOP_ONCE);
    log_stop_writer();
    whole_log();
    assert_int_equal(finished, 8);
    assert_int_equal(count_of("Z info busy whole=line\n"), 8000);
    worker_pool_free(pool);
    event_base_free(base);
}

static void a_stalled_reader_costs_counted_lines_and_no_waiting(void **state)
{
    enum {
        LINES = 8000
    };
    char filler[1000] = "";
    memset(filler, 'x', sizeof filler - 1);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    close(ends[1]);

    log_start_writer();
    for (int i = 0; i < LINES; i++)
        log_info("offered", "filler", filler);
    log_stop_writer();

    long dropped = 0, kept = 0;
    for (size_t at = 0; kept + dropped < LINES && read_more(ends[0]);) {
        for (char *end; (end = strchr(written.data + at, '\n')); at = end + 1 - written.data) {
            *end = '\0';
            const char *count = strstr(written.data + at, "log lines dropped lines=");
            dropped += count ? strtol(strchr(count, '=') + 1, NULL, 10) : 0;
            kept += !count;
        }
    }
    log_stop_writer();
    dup2(real_stderr, STDERR_FILENO);
    close(ends[0]);
    assert_true(dropped > 0);
    assert_int_equal(kept + dropped, LINES);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(values_are_quoted_only_as_needed),
        TEST(outside_text_cannot_forge_a_line),
        TEST(json_gives_back_what_was_logged),
        TEST(a_huge_value_is_cut),
        TEST(lines_from_many_threads_stay_whole),
        TEST(a_stalled_reader_costs_counted_lines_and_no_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
