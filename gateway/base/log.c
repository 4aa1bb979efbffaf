/* The log. Callers format their own lines; one thread writes them in batches. A process has one
 * stderr, so this state is global. */
#include "tfbell/gateway/log.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tfbell/base/text.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/file.h"

#define MAX_BACKLOG (2 << 20)
#define MAX_VALUE 8192
/* After a write the writer rests, so that a busy caller never has to wake it. */
#define REST_NANOSECONDS 2000000

static const char *const level_names[] = {"debug", "info", "warning", "error"};
static _Atomic enum log_level least_level = LOG_LEVEL_INFO;
static _Atomic enum log_format line_format = LOG_FORMAT_TEXT;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_ended;
    pthread_t thread;
    bool running, stopping;
    struct buffer backlog;
    int64_t dropped;
} writer = {.lock = PTHREAD_MUTEX_INITIALIZER,
            .has_work = PTHREAD_COND_INITIALIZER,
            .has_ended = PTHREAD_COND_INITIALIZER};

void log_configure(enum log_level level, enum log_format format)
{
    least_level = level;
    line_format = format;
}

struct log_number log_number(int64_t value)
{
    struct log_number number;
    snprintf(number.text, sizeof number.text, "%" PRId64, value);
    return number;
}

/* Adds one character of valid UTF-8, escaped as in JSON if it could end a line or a string, or
 * drive a terminal. Gives the number of bytes used. */
static size_t add_character(struct buffer *out, const unsigned char *c)
{
    if (c[0] == 0xc2 && c[1] < 0xa0) {
        buffer_printf(out, "\\u%04x", c[1]);
        return 2;
    }
    if (c[0] == 0xe2 && c[1] == 0x80 && (c[2] == 0xa8 || c[2] == 0xa9)) {
        buffer_add(out, c[2] == 0xa8 ? "\\u2028" : "\\u2029");
        return 3;
    }
    if (*c == '\n')
        buffer_add(out, "\\n");
    else if (*c == '"' || *c == '\\')
        buffer_printf(out, "\\%c", *c);
    else if (*c < ' ' || *c == 0x7f)
        buffer_printf(out, "\\u%04x", *c);
    else
        buffer_add_char(out, (char)*c);
    return 1;
}

static void add_escaped(struct buffer *out, const char *text)
{
    size_t length = strnlen(text, MAX_VALUE), plain = 0;
    while (plain < length && text[plain] >= ' ' && text[plain] <= '~' && text[plain] != '"' &&
           text[plain] != '\\')
        plain++;
    buffer_add_bytes(out, text, plain);
    if (plain < length) {
        struct buffer rest = {0};
        text_repair(&rest, text + plain, length - plain);
        for (size_t at = 0; at < rest.length;)
            at += add_character(out, (const unsigned char *)rest.data + at);
        buffer_free(&rest);
    }
    if (text[length])
        buffer_add(out, "…");
}

static void add_quoted(struct buffer *out, const char *text)
{
    buffer_add_char(out, '"');
    add_escaped(out, text);
    buffer_add_char(out, '"');
}

static bool is_bare_word(const char *text)
{
    for (const char *c = text; *c; c++)
        if (*c <= ' ' || *c > '~' || *c == '"' || *c == '\\' || *c == '=')
            return false;
    return *text;
}

static void format_text(struct buffer *out, const char *level, const char *const *parts,
                        size_t count)
{
    buffer_add(out, timestamp_format_fixed(clock_now()).text);
    buffer_add_char(out, ' ');
    buffer_add(out, level);
    buffer_add_char(out, ' ');
    add_escaped(out, parts[0]);
    for (size_t i = 1; i + 1 < count; i += 2) {
        if (!parts[i + 1])
            continue;
        buffer_add_char(out, ' ');
        buffer_add(out, parts[i]);
        buffer_add_char(out, '=');
        if (is_bare_word(parts[i + 1]))
            add_escaped(out, parts[i + 1]);
        else
            add_quoted(out, parts[i + 1]);
    }
    buffer_add_char(out, '\n');
}

static void format_json(struct buffer *out, const char *level, const char *const *parts,
                        size_t count)
{
    buffer_add(out, "{\"time\":");
    add_quoted(out, timestamp_format_fixed(clock_now()).text);
    buffer_add(out, ",\"level\":");
    add_quoted(out, level);
    buffer_add(out, ",\"message\":");
    add_quoted(out, parts[0]);
    for (size_t i = 1; i + 1 < count; i += 2) {
        if (!parts[i + 1])
            continue;
        buffer_add_char(out, ',');
        add_quoted(out, parts[i]);
        buffer_add_char(out, ':');
        add_quoted(out, parts[i + 1]);
    }
    buffer_add(out, "}\n");
}

static void format_line(struct buffer *out, enum log_level level, const char *const *parts,
                        size_t count)
{
    if (line_format == LOG_FORMAT_JSON)
        format_json(out, level_names[level], parts, count);
    else
        format_text(out, level_names[level], parts, count);
}

/* Writes whole lines, at most PIPE_BUF at a time, so that they do not mix with those of another
 * writer to the same pipe. */
static void write_lines(const char *text, size_t length)
{
    while (length > 0) {
        const char *end = length > PIPE_BUF ? memrchr(text, '\n', PIPE_BUF) : NULL;
        size_t piece = end ? (size_t)(end - text) + 1 : length;
        file_write_all(STDERR_FILENO, text, piece);
        text += piece;
        length -= piece;
    }
}

void log_line(enum log_level level, const char *const *parts, size_t count)
{
    if (level < least_level)
        return;
    int saved_errno = errno;
    struct buffer line = {0};
    format_line(&line, level, parts, count);

    pthread_mutex_lock(&writer.lock);
    if (!writer.running)
        write_lines(line.data, line.length);
    else if (writer.backlog.length + line.length >= MAX_BACKLOG)
        writer.dropped++;
    else
        buffer_add_bytes(&writer.backlog, line.data, line.length);
    pthread_mutex_unlock(&writer.lock);
    pthread_cond_signal(&writer.has_work);

    buffer_free(&line);
    errno = saved_errno;
}

/* Called with the lock held, which it lets go of while it writes. */
static void write_backlog(void)
{
    struct buffer batch = writer.backlog;
    int64_t dropped = writer.dropped;
    writer.backlog = (struct buffer){0};
    writer.dropped = 0;
    pthread_mutex_unlock(&writer.lock);

    write_lines(batch.data, batch.length);
    if (dropped > 0) {
        struct log_number lines = log_number(dropped);
        const char *parts[] = {"log lines dropped", "lines", lines.text, "cause",
                               "stderr is not read fast enough"};
        buffer_truncate(&batch, 0);
        format_line(&batch, LOG_LEVEL_WARNING, parts, COUNT_OF(parts));
        write_lines(batch.data, batch.length);
    }
    buffer_free(&batch);
    nanosleep(&(struct timespec){.tv_nsec = REST_NANOSECONDS}, NULL);
    pthread_mutex_lock(&writer.lock);
}

static void *run_writer(void *unused)
{
    pthread_mutex_lock(&writer.lock);
    while (writer.backlog.length > 0 || !writer.stopping) {
        if (writer.backlog.length > 0)
            write_backlog();
        else
            pthread_cond_wait(&writer.has_work, &writer.lock);
    }
    writer.running = false;
    pthread_cond_signal(&writer.has_ended);
    pthread_mutex_unlock(&writer.lock);
    return unused;
}

void log_start_writer(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&writer.lock);
    writer.stopping = false;
    if (!writer.running && pthread_create(&writer.thread, NULL, run_writer, NULL) == 0) {
        writer.running = true;
        pthread_detach(writer.thread);
    }
    pthread_mutex_unlock(&writer.lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* A writer that is stuck stays in charge, since writing directly would block the caller too. */
void log_stop_writer(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;

    pthread_mutex_lock(&writer.lock);
    writer.stopping = true;
    pthread_cond_signal(&writer.has_work);
    while (writer.running)
        if (pthread_cond_timedwait(&writer.has_ended, &writer.lock, &deadline) != 0)
            break;
    pthread_mutex_unlock(&writer.lock);
}
