/* Once a second the mirror runs a round:
 *
 *   check    that Redis still has this replica's token, and its latest writes. Versions follow
 *            Redis's clock, so a lower one means that it was emptied or rolled back.
 *   flush    what was noted to the copy. This follows the check, or a Redis that has lost data
 *            would overwrite the only memory of it.
 *   publish  a new token, with the keys that this replica has written. The token must still be
 *            as checked, or the new one would hide a loss that came in between.
 *   fetch    the records that other replicas have published, or a page of all of them. */
#include "mirror.h"

#include <event2/event.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "gateway/db/sweep.h"
#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/rules/outage.h"
#include "tfbell/rules/problem.h"
#include "tfbell/rules/silence.h"

#define ROUND SECOND
#define PAGE 500
#define CHECKED_WRITES 64
#define MAX_NOTED_BYTES ((size_t)2 << 20)

#define IDENTITY_KEY "replica" /* in the spool: {"id", "token": the version last written} */
/* In the spool: noted records that Redis may have lost, until they are merged back. */
#define UNFLUSHED_PREFIX "unflushed/"
#define TOKEN_PREFIX "replica/"
#define TOKEN_LIFETIME (365 * DAY)
#define CHANGED_PREFIX "changed/"
#define CHANGED_LIFETIME (5 * SECOND)
/* A replica that dies, or is of release 0.1.0, leaves changes unpublished. */
#define FULL_COPY_EVERY HOUR

/* The latest version of a record that this replica has written to Redis, or fetched from it, since
 * it last published. */
struct noted {
    struct noted *next;
    char *key, *value;
    int64_t version;
    bool is_own, is_flushed;
};

struct mirror {
    struct db *local, *shared;
    bool (*is_behind)(void *);
    void *context;
    struct event *timer;
    struct sweep *restore;
    const char *restored[16]; /* its prefixes */

    char id[sizeof(struct hash_text)]; /* empty until it is read */
    int64_t token;                     /* 0 if this spool has never been a copy of Redis */
    int64_t checked_token;             /* its version in Redis, at the latest check */
    bool is_lost, is_restoring, is_checked, must_publish;
    int64_t troubled; /* when Redis was last out of reach, by clock_elapsed; 0 if never */

    struct noted *noted; /* a list */
    struct table noted_by_key;
    size_t noted_bytes;
    bool has_unflushed;
    int64_t silences_version;

    int64_t changed_version;   /* the highest under CHANGED_PREFIX that has been fetched */
    int64_t changed_listed;    /* when, by clock_elapsed */
    const char *const *prefix; /* of the full copy; NULL at rest */
    char *after;
    int64_t copied; /* when the last full copy began, by clock_elapsed */

    /* The round in hand. */
    struct arena *arena;
    struct strings keys;
    struct store_commit commit;
};

static void note(struct mirror *mirror, const struct store_record *record, int64_t replaced,
                 bool is_own)
{
    if (mirror->is_restoring || !outage_is_copied(record->key))
        return;
    struct noted *noted = table_get(&mirror->noted_by_key, record->key);
    if (!noted) {
        noted = xmalloc(sizeof *noted);
        *noted = (struct noted){.next = mirror->noted, .key = xstrdup(record->key)};
        mirror->noted = noted;
        table_put(&mirror->noted_by_key, record->key, noted);
    }
    if (noted->value && replaced < noted->version &&
        text_starts_with(record->key, SUBJECT_PREFIX)) {
        mirror->is_lost = true; /* Redis had gone back to an older version of the subject */
        return;
    }
    mirror->noted_bytes += strlen(text_or(record->value, "")) - strlen(text_or(noted->value, ""));
    free(noted->value);
    noted->value = xstrdup(record->value);
    noted->version = record->version;
    noted->is_own |= is_own;
    noted->is_flushed = false;
    mirror->has_unflushed = true;
}

static void forget_noted(struct mirror *mirror)
{
    for (struct noted *noted; (noted = mirror->noted); free(noted)) {
        mirror->noted = noted->next;
        free(noted->key);
        free(noted->value);
    }
    table_clear(&mirror->noted_by_key, NULL);
    mirror->noted_bytes = 0;
}

void mirror_note(struct mirror *mirror, const struct store_record *record, int64_t replaced)
{
    note(mirror, record, replaced, true);
    if (mirror->noted_bytes > MAX_NOTED_BYTES && !mirror->arena)
        clock_arm(mirror->timer, 0);
}

void mirror_flush(struct mirror *mirror)
{
    bool is_due = mirror->has_unflushed && !mirror->is_lost;
    mirror->has_unflushed = false;
    if (!is_due)
        return;
    struct arena *arena = arena_new();
    struct store_commit *commit = ARENA_NEW(arena, struct store_commit);
    for (struct noted *noted = mirror->noted; noted; noted = noted->next) {
        if (noted->is_flushed)
            continue;
        noted->is_flushed = true;
        struct ledger ledger = {.arena = arena_new()};
        outage_copy(&ledger, noted->key, noted->value);
        for (size_t i = 0; i < ledger.writes.count; i++)
            store_commit_put(arena, commit, ledger.writes.items[i].key,
                             ledger.writes.items[i].value, ledger.writes.items[i].lifetime);
        arena_free(ledger.arena);
    }
    /* The next full copy mends a failure. */
    store_commit_unheeded(mirror->local->store, arena, commit);
}

static void copy_all(struct mirror *mirror)
{
    mirror->prefix = outage_copied_prefixes;
    free(mirror->after);
    mirror->after = NULL;
    mirror->copied = clock_elapsed();
}

static void note_trouble(struct mirror *mirror)
{
    mirror->troubled = clock_elapsed();
    mirror->is_checked = false;
    copy_all(mirror);
}

void mirror_note_outage(struct mirror *mirror)
{
    mirror_flush(mirror);
    note_trouble(mirror);
}

const char *mirror_token_key(const struct mirror *mirror, struct arena *arena)
{
    return arena_printf(arena, TOKEN_PREFIX "%s", mirror->id);
}

bool mirror_shows_loss(const struct mirror *mirror, int64_t token)
{
    return mirror->is_lost || token < mirror->token;
}

bool mirror_is_merging(const struct mirror *mirror)
{
    return mirror->is_lost || mirror->is_restoring || (!mirror->token && !mirror->troubled);
}

bool mirror_is_steady(const struct mirror *mirror, int64_t duration)
{
    return mirror->is_checked && !mirror->is_lost &&
           (!mirror->troubled || clock_elapsed() - mirror->troubled >= duration);
}

static void end_round(struct mirror *mirror, int64_t pause)
{
    arena_free(mirror->arena);
    mirror->arena = NULL;
    if (!mirror->is_restoring)
        clock_arm(mirror->timer, pause);
}

/* True, with the round ended, if the request failed or the gateway is closing. */
static bool has_failed(struct mirror *mirror, const struct store_reply *reply)
{
    if (reply->status == STORE_OK && !mirror->shared->closing)
        return false;
    if (!mirror->shared->closing)
        mirror_flush(mirror);
    note_trouble(mirror);
    end_round(mirror, ROUND);
    return true;
}

/* ---- Fetch */

static void note_fetched(struct mirror *mirror, const struct store_reply *reply)
{
    for (size_t i = 0; i < reply->records.count; i++)
        note(mirror, &reply->records.items[i], reply->records.items[i].version, false);
}

static void on_page(const struct store_reply *reply, void *context)
{
    struct mirror *mirror = context;
    if (has_failed(mirror, reply))
        return;
    if (mirror->is_checked) {
        note_fetched(mirror, reply);
        free(mirror->after);
        mirror->after =
            reply->records.count == PAGE ? xstrdup(reply->records.items[PAGE - 1].key) : NULL;
        if (!mirror->after && !*++mirror->prefix)
            mirror->prefix = NULL;
    }
    end_round(mirror, 0);
}

static void fetch_more(struct mirror *mirror);

static void on_changes(const struct store_reply *reply, void *context)
{
    struct mirror *mirror = context;
    if (has_failed(mirror, reply))
        return;
    note_fetched(mirror, reply);
    fetch_more(mirror);
}

static void fetch_more(struct mirror *mirror)
{
    if (mirror->keys.count == 0) {
        end_round(mirror, ROUND);
        return;
    }
    struct strings *page = ARENA_NEW(mirror->arena, struct strings);
    page->count = MIN(mirror->keys.count, PAGE);
    mirror->keys.count -= page->count;
    page->items = mirror->keys.items + mirror->keys.count;
    store_get(mirror->shared->store, page, on_changes, mirror);
}

static void on_changes_listed(const struct store_reply *reply, void *context)
{
    struct mirror *mirror = context;
    if (has_failed(mirror, reply))
        return;
    int64_t fetched = mirror->changed_version;
    mirror->keys = (struct strings){0};
    for (size_t i = 0; i < reply->records.count; i++) {
        const struct store_record *record = &reply->records.items[i];
        if (record->version <= fetched || strstr(record->key, mirror->id))
            continue;
        if (record->version > mirror->changed_version)
            mirror->changed_version = record->version;
        struct strings keys =
            json_strings(mirror->arena, json_parse_stored(mirror->arena, record->value), "keys");
        for (size_t j = 0; j < keys.count; j++)
            strings_add(mirror->arena, &mirror->keys, keys.items[j]);
    }
    fetch_more(mirror);
}

static void fetch(struct mirror *mirror)
{
    int64_t now = clock_elapsed();
    if (mirror->is_behind(mirror->context)) {
        end_round(mirror, ROUND);
    } else if (mirror->prefix) {
        mirror->changed_listed = mirror->copied;
        store_list(mirror->shared->store, *mirror->prefix, mirror->after, PAGE, on_page, mirror);
    } else {
        bool has_missed = now - mirror->changed_listed >= CHANGED_LIFETIME &&
                          mirror->changed_listed != mirror->copied;
        if (has_missed || now - mirror->copied >= FULL_COPY_EVERY)
            copy_all(mirror);
        mirror->changed_listed = now;
        store_list(mirror->shared->store, CHANGED_PREFIX, NULL, PAGE, on_changes_listed, mirror);
    }
}

/* ---- Publish */

static void save_identity(struct db *local, const char *value)
{
    struct arena *arena = arena_new();
    struct store_commit *commit = ARENA_NEW(arena, struct store_commit);
    store_commit_put(arena, commit, IDENTITY_KEY, value, 0);
    store_commit_unheeded(local->store, arena, commit);
}

static void on_published(const struct store_reply *reply, void *context)
{
    struct mirror *mirror = context;
    if (reply->status == STORE_CONFLICT) {
        mirror->is_checked = false;
        end_round(mirror, 0);
        return;
    }
    if (has_failed(mirror, reply))
        return;
    mirror->token = reply->version;
    mirror->must_publish = false;
    save_identity(mirror->local,
                  arena_printf(mirror->arena, "{\"id\":\"%s\",\"token\":\"%" PRId64 "\"}",
                               mirror->id, mirror->token));
    fetch(mirror);
}

static void publish(struct mirror *mirror)
{
    struct arena *arena = mirror->arena;
    mirror->must_publish |= mirror->noted != NULL;
    if (!mirror->must_publish) {
        fetch(mirror);
        return;
    }
    struct buffer own_keys = {0};
    json_open(&own_keys, NULL, '{');
    json_open(&own_keys, "keys", '[');
    for (const struct noted *noted = mirror->noted; noted; noted = noted->next)
        if (noted->is_own)
            json_put_string(&own_keys, NULL, noted->key);
    json_close(&own_keys, ']');
    json_close(&own_keys, '}');
    forget_noted(mirror);

    mirror->commit = (struct store_commit){0};
    const char *token_key = mirror_token_key(mirror, arena);
    *ARRAY_ADD(arena, &mirror->commit.guards) =
        (struct store_guard){token_key, mirror->checked_token};
    store_commit_put(arena, &mirror->commit, token_key, "{}", TOKEN_LIFETIME);
    store_commit_put(arena, &mirror->commit,
                     arena_printf(arena, CHANGED_PREFIX "%s/%" PRId64, mirror->id, mirror->token),
                     buffer_finish(&own_keys, arena), CHANGED_LIFETIME);
    store_commit(mirror->shared->store, &mirror->commit, on_published, mirror);
}

/* ---- Restore */

static void restore_record(struct ledger *ledger, const struct pair *record, void *context)
{
    (void)context;
    size_t skip = text_starts_with(record->name, UNFLUSHED_PREFIX) ? strlen(UNFLUSHED_PREFIX) : 0;
    outage_restore(ledger, record->name + skip, record->value);
}

static void on_restored(void *context)
{
    struct mirror *mirror = context;
    if (mirror->is_lost)
        log_info("redis restored from this replica's copy");
    mirror->is_lost = mirror->is_restoring = false;
    mirror->is_checked = mirror->must_publish = true;
    mirror->silences_version = -1;
    copy_all(mirror);
    mirror->arena = arena_new();
    publish(mirror);
}

static void start_restoring(struct mirror *mirror)
{
    if (mirror->is_lost)
        log_error("redis lost data", "cause", "it was emptied or rolled back", "remedy",
                  "none is needed: open problems and silences come back from this replica's copy");
    /* What was noted is to be merged with the copy, and must not overwrite it. */
    struct arena *arena = arena_new();
    struct store_commit *commit = ARENA_NEW(arena, struct store_commit);
    for (const struct noted *noted = mirror->noted; noted; noted = noted->next)
        if (noted->value)
            store_commit_put(arena, commit, arena_printf(arena, UNFLUSHED_PREFIX "%s", noted->key),
                             noted->value, MINUTE);
    store_commit_unheeded(mirror->local->store, arena, commit);
    forget_noted(mirror);
    mirror->is_restoring = true;
    sweep_start(mirror->restore);
    end_round(mirror, NEVER);
}

/* ---- Check */

static void on_checked(const struct store_reply *reply, void *context)
{
    struct mirror *mirror = context;
    if (has_failed(mirror, reply))
        return;
    const struct store_record *token = &reply->records.items[0], *silences = token + 1;
    mirror->checked_token = token->version;
    mirror->is_lost |= token->version < mirror->token;
    for (size_t i = 2; i < reply->records.count; i++) {
        const struct noted *noted = table_get(&mirror->noted_by_key, reply->records.items[i].key);
        mirror->is_lost |= noted && reply->records.items[i].version < noted->version;
    }
    if (mirror->is_lost || !mirror->token) {
        start_restoring(mirror);
        return;
    }
    mirror->is_checked = true;
    if (silences->version != mirror->silences_version)
        note(mirror, silences, silences->version, false);
    mirror->silences_version = silences->version;
    mirror_flush(mirror);
    publish(mirror);
}

static void on_identity(const struct store_reply *reply, void *context)
{
    struct mirror *mirror = context;
    struct arena *arena = mirror->arena;
    if (reply->status == STORE_OK) {
        const cJSON *json = json_parse_stored(arena, reply->records.items[0].value);
        char host[256] = "";
        gethostname(host, sizeof host - 1);
        struct hash_text fresh =
            HASH_OF(host, arena_printf(arena, "%ld %" PRId64, (long)getpid(), clock_now()));
        snprintf(mirror->id, sizeof mirror->id, "%s", text_or(json_string(json, "id"), fresh.text));
        mirror->token = strtoll(text_or(json_string(json, "token"), "0"), NULL, 10);
    }
    end_round(mirror, reply->status == STORE_OK ? 0 : ROUND);
}

static void start_round(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct mirror *mirror = context;
    if (mirror->shared->closing || mirror->arena)
        return;
    struct arena *arena = mirror->arena = arena_new();
    mirror->keys = (struct strings){0};
    if (!*mirror->id) {
        strings_add(arena, &mirror->keys, IDENTITY_KEY);
        store_get(mirror->local->store, &mirror->keys, on_identity, mirror);
        return;
    }
    strings_add(arena, &mirror->keys, mirror_token_key(mirror, arena));
    strings_add(arena, &mirror->keys, SILENCES_KEY);
    for (const struct noted *noted = mirror->noted; noted; noted = noted->next)
        if (mirror->keys.count < CHECKED_WRITES && noted->value &&
            text_starts_with(noted->key, SUBJECT_PREFIX))
            strings_add(arena, &mirror->keys, arena_strdup(arena, noted->key));
    store_get(mirror->shared->store, &mirror->keys, on_checked, mirror);
}

struct mirror *mirror_new(struct db *local, struct db *shared, bool (*is_behind)(void *),
                          void *context)
{
    struct mirror *mirror = xmalloc(sizeof *mirror);
    *mirror = (struct mirror){
        .local = local,
        .shared = shared,
        .is_behind = is_behind,
        .context = context,
        .timer = evtimer_new(local->base, start_round, mirror),
        .restored = {UNFLUSHED_PREFIX},
        .silences_version = -1,
    };
    for (size_t i = 0; outage_copied_prefixes[i]; i++) {
        CHECK(i + 2 < COUNT_OF(mirror->restored));
        mirror->restored[i + 1] = outage_copied_prefixes[i];
    }
    mirror->restore = sweep_new(
        (struct sweep_plan){local, shared, mirror->restored, restore_record, on_restored, mirror});
    copy_all(mirror);
    clock_arm(mirror->timer, 0);
    return mirror;
}

void mirror_detach(struct db *local)
{
    save_identity(local, NULL);
}

void mirror_free(struct mirror *mirror)
{
    sweep_free(mirror->restore);
    event_free(mirror->timer);
    forget_noted(mirror);
    free(mirror->after);
    free(mirror);
}
