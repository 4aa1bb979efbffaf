/* One request to the admin API. Answering it frees its arena, and the call with it. */
#pragma once

#include "filter.h"
#include "state.h"

/* A page of a list ends once it is this large. */
#define CALL_FULL_BYTES (2 << 20)
/* Of an unknown key or parameter, a refusal repeats at most this much. */
#define CALL_MAX_NAME_SHOWN 40

struct call {
    struct admin *admin;
    struct http_request *request;
    struct arena *arena;
    const char *operand;         /* what stood for the route's `*` */
    const struct config *config; /* as it was when the request came */
    struct filter filter;
    size_t limit;       /* of a list's page */
    const char *cursor; /* the `next` of the page before, or NULL */
    bool in_spool;      /* the request has spool=true */
    const char *advice; /* what else to try if the store is out of reach, or NULL */
    struct buffer out;  /* the answer so far */
};

struct call *call_new(struct admin *admin, struct http_request *request);

/* NULL if it is absent or empty. */
const char *call_parameter(const struct call *call, const char *name);
/* Who the request says is acting. */
const char *call_actor(const struct call *call);
/* A whole number in decimal, without a sign. */
bool call_parse_number(const char *text, int64_t *number);
/* Leaves `since` as it is without that parameter. */
bool call_read_since(const struct call *call, int64_t *since, struct error *error);
/* The body's "for": how long a silence, an acknowledgement or an acceptance lasts. */
bool call_read_span(const cJSON *body, int64_t *span, struct error *error);

/* The team whose own destination that is, or NULL. */
const char *call_destination_team(const struct call *call, const char *destination);
/* Whether the token may see a message for that destination. */
bool call_allows_delivery(const struct call *call, const char *destination,
                          const struct tf_event *event);

/* Answers with `out`. */
void call_answer(struct call *call);
void call_open_list(struct call *call);
/* Whether the page has grown so large that it should end. */
bool call_is_full(const struct call *call);
/* `next` is the text for a cursor, or NULL at the end. */
void call_answer_list(struct call *call, const char *next);
/* Answers {key: value}. */
void call_confirm(struct call *call, const char *key, const char *value);
void call_refuse(struct call *call, int status, const char *format, ...) PRINTF_LIKE(3, 4);
void call_refuse_cursor(struct call *call);
/* Every callback of a store starts with this. If it gives true, it has answered. */
bool call_failed(struct call *call, const struct store_reply *reply);

/* Writes null for 0 and NEVER. */
void call_put_time(struct call *call, const char *key, int64_t time);
