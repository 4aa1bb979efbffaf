/* Reading a plan: telling it from what is not one, and adding up its entries. */
#include "tfbell/rules/plan.h"

#include <stdlib.h>
#include <string.h>

#include "entry.h"

#define MAX_PLAN_GIB 1
#define LISTED_BY_DEFAULT 1000 /* as many as an event keeps */
#define MAX_LISTED_BYTES (2 << 20)
#define MAX_OUTSIDE 500000
#define MAX_NOTED 1000
#define MAX_OTHER_LINES 100000

#define HOW_TO_MAKE_ONE "give the output of `terraform show -json PLANFILE`"
#define SEVERAL_PLANS \
    "it holds several plans; give one at a time, or check the folders with --recursive"
#define PREFIXED_PLAN                                                                          \
    "something stands before the plan on its line, such as Terragrunt's log prefix; give the " \
    "JSON alone (`terragrunt show -json`, or --tf-forward-stdout)"

struct plan_finding {
    struct resource resource;
    uint64_t identity;
};

/* One of the plan's two lists. */
struct findings {
    bool present;
    int64_t counts[COUNT_KINDS];
    ARRAY(struct plan_finding) listed;
    size_t listed_bytes;
};

struct plan_reader {
    struct arena *arena;
    struct scan *scan;
    size_t max_listed;
    size_t length;
    char start[2];
    bool failed;
    struct error error;

    bool is_plan; /* the document in hand */
    bool has_plan, has_json, is_state, errored;
    bool has_resources; /* in `prior_state` or `configuration` */
    size_t other_lines; /* or documents, around the plan */
    struct plan_notes notes;
    struct {
        const char *name, *status;
        bool is_block;
    } check; /* the one in hand */
    struct plan_entry entry;
    struct findings changes, drift;
    /* What `resource_drift` lists: an identity if it is all of a resource, else that combined with
     * each attribute. */
    ARRAY(uint64_t) outside;
};

static struct findings *findings_named(struct plan_reader *reader, const char *key)
{
    if (strcmp(key, "resource_changes") == 0)
        return &reader->changes;
    return strcmp(key, "resource_drift") == 0 ? &reader->drift : NULL;
}

static void list_entry(struct plan_reader *reader, struct findings *findings)
{
    if (findings->listed.count >= reader->max_listed || findings->listed_bytes > MAX_LISTED_BYTES)
        return;
    struct resource resource =
        plan_entry_resource(reader->arena, &reader->entry, findings == &reader->drift);
    *ARRAY_ADD(reader->arena, &findings->listed) =
        (struct plan_finding){resource, reader->entry.identity};
    findings->listed_bytes += strlen(resource.address);
    for (size_t i = 0; i < resource.attributes.count; i++)
        findings->listed_bytes += strlen(resource.attributes.items[i]) + sizeof(char *);
}

static void note_outside(struct plan_reader *reader)
{
    struct plan_entry *entry = &reader->entry;
    struct strings names = plan_entry_resource(entry->arena, entry, true).attributes;
    if (reader->outside.count >= MAX_OUTSIDE)
        return;
    if (names.count == 0)
        *ARRAY_ADD(reader->arena, &reader->outside) = entry->identity;
    for (size_t i = 0; i < names.count; i++)
        *ARRAY_ADD(reader->arena, &reader->outside) = scan_combine(entry->identity, names.items[i]);
}

static void note_name(struct plan_reader *reader, struct strings *names, const char *written)
{
    if (names->count < MAX_NOTED)
        strings_add(reader->arena, names, scan_decode(reader->arena, written));
}

static void add_entry(struct plan_reader *reader, struct findings *findings)
{
    const struct plan_entry *entry = &reader->entry;
    if (findings == &reader->changes) {
        findings->counts[COUNT_ADD] += (entry->actions & PLAN_CREATE) != 0;
        findings->counts[COUNT_CHANGE] += (entry->actions & PLAN_UPDATE) != 0;
        findings->counts[COUNT_DESTROY] += (entry->actions & PLAN_DELETE) != 0;
    } else if (entry->actions == PLAN_NOTHING) {
        return; /* a move is listed there too, though nothing outside made it */
    } else {
        note_outside(reader);
    }
    findings->counts[COUNT_DRIFTED]++;
    list_entry(reader, findings);
}

static bool end_entry(struct plan_reader *reader, struct findings *findings,
                      const struct scan_step *path, struct error *error)
{
    if (!reader->entry.address || !reader->entry.actions)
        return error_set(error, "entry %zu of its %s has no %s", path[1].index + 1, path[0].key,
                         reader->entry.address ? "actions" : "address");
    plan_entry_end(&reader->entry);
    reader->notes.has_opaque_release |= plan_entry_is_opaque_release(&reader->entry);
    if (plan_entry_action(&reader->entry))
        add_entry(reader, findings);
    else if (findings == &reader->changes && !reader->entry.is_unmanaged)
        note_name(reader, &reader->notes.unchanged, reader->entry.address);
    plan_entry_clear(&reader->entry);
    return true;
}

/* Keeps a check's name and status, but not its error message, which may quote values. */
static void take_check(struct plan_reader *reader, const struct scan_value *value)
{
    struct plan_entry *entry = &reader->entry;
    const struct scan_step *path = value->path + PLAN_ENTRY_DEPTH;
    size_t depth = value->depth - PLAN_ENTRY_DEPTH;
    if (!entry->arena)
        entry->arena = arena_new();
    if (depth == 1 && strcmp(path->key, "status") == 0 && !reader->check.status)
        reader->check.status = arena_strdup(entry->arena, value->text);
    if (depth == 2 && strcmp(path->key, "address") == 0) {
        if (strcmp(path[1].key, "to_display") == 0 && !reader->check.name)
            reader->check.name = arena_strdup(entry->arena, value->text);
        reader->check.is_block |=
            strcmp(path[1].key, "kind") == 0 && strcmp(value->text, "check") == 0;
    }
    if (depth > 0)
        return;

    const char *status = reader->check.status;
    reader->notes.has_checks |= reader->check.is_block;
    if (text_equal(status, "fail") || text_equal(status, "error"))
        note_name(reader, &reader->notes.failed_checks, text_or(reader->check.name, "check"));
    else if (!text_equal(status, "pass"))
        reader->notes.has_unknown_checks |= reader->check.is_block;
    memset(&reader->check, 0, sizeof reader->check);
    plan_entry_clear(entry);
}

/* Takes a line of text around the plan, such as CI prints, or the end of a JSON document. */
static bool take_outermost(struct plan_reader *reader, const struct scan_value *value,
                           struct error *error)
{
    /* setup-terraform repeats the plan in workflow commands, such as "::debug::stdout: {...". */
    if (value->type == SCAN_LINE && strstr(value->text, "\"format_version\"") &&
        !text_starts_with(value->text, "::"))
        return error_set(error, reader->has_plan ? SEVERAL_PLANS : PREFIXED_PLAN);
    if (reader->is_plan && reader->has_plan)
        return error_set(error, SEVERAL_PLANS);
    reader->has_plan |= reader->is_plan;
    reader->has_json |= value->type != SCAN_LINE;
    reader->is_plan = false;
    return ++reader->other_lines <= MAX_OTHER_LINES ||
           error_set(error, "it has over %d lines that are no plan; " HOW_TO_MAKE_ONE,
                     MAX_OTHER_LINES);
}

static bool take_member(struct plan_reader *reader, const struct scan_value *value,
                        struct error *error)
{
    static const char *const of_plans[] = {"planned_values", "resource_changes", "resource_drift",
                                           "errored", NULL};
    static const char *const of_states[] = {"values", "lineage", "format_version", NULL};
    static const char *const of_streams[] = {"@level", "@message", "@module", NULL};
    const char *key = value->path->key;

    if (text_is_one_of(key, of_streams))
        return error_set(error, "it is a log, such as `plan -json` prints; " HOW_TO_MAKE_ONE);
    if (strcmp(key, "format_version") == 0 && strtol(value->text, NULL, 10) > 1)
        return error_set(error, "its format_version is newer than 1.x, the last that tfbell knows");
    reader->is_plan |= text_is_one_of(key, of_plans);
    reader->is_state |= text_is_one_of(key, of_states);
    reader->errored |= strcmp(key, "errored") == 0 && value->holds_true;
    reader->notes.partial |= strcmp(key, "complete") == 0 && strcmp(value->text, "false") == 0;

    struct findings *findings = findings_named(reader, key);
    if (!findings || value->type == SCAN_NULL)
        return true;
    findings->present = true;
    return value->type == SCAN_ARRAY || error_set(error, "its %s is not a list", key);
}

/* Whether the value shows that there are managed resources. Those of a child module lie below
 * SCAN_TOLD_DEPTH, so any `module_calls` counts. */
static bool shows_resources(const struct scan_value *value)
{
    const char *top = value->path->key, *key = value->path[value->depth - 1].key;
    if (strcmp(top, "prior_state") != 0 && strcmp(top, "configuration") != 0)
        return false;
    return strcmp(key, "module_calls") == 0 ||
           (strcmp(key, "mode") == 0 && strcmp(value->text, "managed") == 0);
}

static bool take_value(const struct scan_value *value, void *context, struct error *error)
{
    struct plan_reader *reader = context;
    if (value->depth < PLAN_ENTRY_DEPTH)
        return (value->depth == 0 ? take_outermost : take_member)(reader, value, error);
    if (strcmp(value->path->key, "checks") == 0)
        take_check(reader, value);
    reader->has_resources |= shows_resources(value);

    struct findings *findings = findings_named(reader, value->path->key);
    if (findings && value->depth == PLAN_ENTRY_DEPTH)
        return end_entry(reader, findings, value->path, error);
    if (findings)
        plan_entry_take(&reader->entry, value);
    return true;
}

struct plan_reader *plan_reader_new(void)
{
    struct plan_reader *reader = xcalloc(1, sizeof *reader);
    reader->arena = arena_new();
    reader->scan = scan_new(take_value, reader);
    reader->max_listed = LISTED_BY_DEFAULT;
    return reader;
}

void plan_reader_list_up_to(struct plan_reader *reader, size_t count)
{
    reader->max_listed = count;
}

void plan_reader_free(struct plan_reader *reader)
{
    if (!reader)
        return;
    plan_entry_clear(&reader->entry);
    scan_free(reader->scan);
    arena_free(reader->arena);
    free(reader);
}

bool plan_reader_feed(struct plan_reader *reader, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length && reader->length + i < sizeof reader->start; i++)
        reader->start[reader->length + i] = bytes[i];
    reader->length += length;
    if (reader->failed)
        return false;

    if (memcmp(reader->start, "PK", sizeof reader->start) == 0) /* a zip archive */
        reader->failed = !error_set(&reader->error, "it is a binary plan file; " HOW_TO_MAKE_ONE);
    else if (reader->length > (size_t)MAX_PLAN_GIB << 30)
        reader->failed = !error_set(&reader->error, "it is larger than %d GiB", MAX_PLAN_GIB);
    else
        reader->failed = !scan_feed(reader->scan, bytes, length, &reader->error);
    return !reader->failed;
}

/* NULL if it is a whole plan. */
static const char *fault_of(const struct plan_reader *reader)
{
    if (reader->failed)
        return reader->error.text;
    if (reader->has_plan)
        return NULL;
    if (!reader->has_json)
        return reader->other_lines ? "it is not JSON; " HOW_TO_MAKE_ONE : "it is empty";
    return reader->is_state ? "it is a state; " HOW_TO_MAKE_ONE
                            : "it is some other kind of JSON; " HOW_TO_MAKE_ONE;
}

const struct plan_notes *plan_reader_notes(const struct plan_reader *reader)
{
    return &reader->notes;
}

bool plan_reader_errored(const struct plan_reader *reader)
{
    return reader->errored && !fault_of(reader);
}

static int compare_identities(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static bool is_outside(const struct plan_reader *reader, uint64_t identity)
{
    return reader->outside.count > 0 &&
           bsearch(&identity, reader->outside.items, reader->outside.count, sizeof identity,
                   compare_identities);
}

static void mark_outside(struct plan_reader *reader, uint64_t identity, struct resource *resource)
{
    struct strings names = {0};
    for (size_t i = 0; i < resource->attributes.count; i++)
        if (is_outside(reader, scan_combine(identity, resource->attributes.items[i])))
            strings_add(reader->arena, &names, resource->attributes.items[i]);
    resource->outside = names.count > 0 || is_outside(reader, identity);
    if (names.count < resource->attributes.count)
        resource->outside_attributes = names;
}

static struct resources resources_of(struct plan_reader *reader, const struct findings *findings)
{
    if (reader->outside.count > 0)
        qsort(reader->outside.items, reader->outside.count, sizeof(uint64_t), compare_identities);

    struct resources resources = {0};
    for (size_t i = 0; i < findings->listed.count; i++) {
        const struct plan_finding *finding = &findings->listed.items[i];
        struct resource *resource = ARRAY_ADD(reader->arena, &resources);
        *resource = finding->resource;
        mark_outside(reader, finding->identity, resource);
    }
    return resources;
}

bool plan_reader_finish(struct plan_reader *reader, struct arena *arena, struct tf_event *event,
                        struct error *error)
{
    if (!reader->failed)
        reader->failed = !scan_finish(reader->scan, &reader->error);
    const char *fault = fault_of(reader);
    if (fault)
        return error_set(error, "not a usable plan: %s", fault);
    if (reader->errored)
        return error_set(error, "the plan errored, so it cannot tell what has drifted");

    reader->notes.is_refresh_only = reader->has_resources && !reader->changes.present;
    const struct findings *findings = reader->changes.present ? &reader->changes : &reader->drift;
    struct tf_event found = {.resources = resources_of(reader, findings)};
    event->resources = tf_event_copy(arena, &found).resources;
    for (enum count count = COUNT_ADD; count <= COUNT_DRIFTED; count++)
        event->counts[count] = findings->counts[count];
    return true;
}
