/* The log, on stderr: one line for each thing that happened, as text or JSON.
 *
 *     log_info("sent", "event", id, "destination", name);
 *     2024-05-06T07:08:09.120Z info sent event=evt_1f0c destination=oncall
 *
 * After the message come names and values, all strings. A pair whose value is NULL is left out,
 * and values are quoted as needed, so outside text cannot forge a line. Any thread may log. */
#pragma once

#include "tfbell/base/memory.h"

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

void log_configure(enum log_level level, enum log_format format);

/* From now on a thread does the writing, so that a stalled reader of stderr cannot stall the
 * caller. Lines beyond a bounded backlog are dropped, and counted in the log. */
void log_start_writer(void);
/* Writes what is waiting, for at most a second, and goes back to writing directly. */
void log_stop_writer(void);

void log_line(enum log_level level, const char *const *parts, size_t count);
#define LOG_AT(level, ...)                              \
    log_line(level, (const char *const[]){__VA_ARGS__}, \
             COUNT_OF(((const char *const[]){__VA_ARGS__})))
#define log_debug(...) LOG_AT(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) LOG_AT(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) LOG_AT(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) LOG_AT(LOG_LEVEL_ERROR, __VA_ARGS__)

/* A number as a value: log_info("retry", "attempt", log_number(n).text). */
struct log_number {
    char text[24];
};
struct log_number log_number(int64_t value);
