/* The table of problems in docs/problems.md, as code. Keys are PagerDuty's dedup_key and name
 * stored records, so their form must never change. */
#include "lifecycle.h"

#include <ctype.h>
#include <string.h>

#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

#define BIT(type) (1u << PROBLEM_##type)
/* Five parts and a type stay within the 255 characters of a dedup_key. */
#define MAX_KEY_PART 44
#define KEY_HASH_LENGTH 10

const struct problem_traits problem_types[PROBLEM_TYPES] = {
    [PROBLEM_RUN] = {"run", CHANGE_ALWAYS, false, NEVER},
    [PROBLEM_APPROVAL] = {"approval", CHANGE_STATUS, true, NEVER},
    [PROBLEM_DRIFT] = {"drift", CHANGE_RESOURCES, true, NEVER},
    [PROBLEM_CHECKS] = {"checks", CHANGE_COUNT, true, NEVER},
    [PROBLEM_ASSESSMENT] = {"assessment", CHANGE_STATUS, false, NEVER},
    [PROBLEM_DEPLOYMENT] = {"deployment", CHANGE_ALWAYS, false, NEVER},
    [PROBLEM_AGENT] = {"agent", CHANGE_STATUS, false, DAY},
    [PROBLEM_POOL] = {"pool", CHANGE_STATUS, false, NEVER},
    [PROBLEM_CLUSTER] = {"cluster", CHANGE_REASON, false, DAY},
    [PROBLEM_STORM] = {"storm", CHANGE_STATUS, false, NEVER},
};

enum subject_type {
    OF_WORKSPACE,
    OF_DEPLOYMENT,
    OF_AGENT,
    OF_POOL,
    OF_OBJECT,
    OF_STORM,
};

/* What each kind of event does. One that is not listed is of a workspace, and does nothing. */
static const struct role {
    enum subject_type subject;
    unsigned opens, closes; /* types of problem, as bits */
    bool only_closes;       /* it says nothing but that a problem is over */
} roles[KIND_COUNT] = {
    [KIND_RUN_FAILED] = {.opens = BIT(RUN)},
    [KIND_RUN_NEEDS_ATTENTION] = {.opens = BIT(APPROVAL)},
    [KIND_RUN_APPLIED] = {.closes = BIT(RUN) | BIT(DRIFT)},
    [KIND_RUN_NO_CHANGES] = {.closes = BIT(RUN) | BIT(DRIFT)},
    [KIND_DRIFT_DETECTED] = {.opens = BIT(DRIFT), .closes = BIT(ASSESSMENT) | BIT(CHECKS)},
    [KIND_DRIFT_CLEARED] = {.closes = BIT(DRIFT) | BIT(ASSESSMENT) | BIT(CHECKS),
                            .only_closes = true},
    [KIND_CHECK_FAILED] = {.opens = BIT(CHECKS), .closes = BIT(ASSESSMENT)},
    [KIND_CHECK_PASSED] = {.closes = BIT(CHECKS) | BIT(ASSESSMENT), .only_closes = true},
    [KIND_ASSESSMENT_FAILED] = {.opens = BIT(ASSESSMENT)},
    [KIND_ASSESSMENT_STALE] = {.opens = BIT(ASSESSMENT)},
    [KIND_ASSESSMENT_RECOVERED] = {.closes = BIT(ASSESSMENT) | BIT(CHECKS), .only_closes = true},
    [KIND_WORKSPACE_DELETED] = {.closes = BIT(RUN) | BIT(APPROVAL) | BIT(DRIFT) | BIT(CHECKS) |
                                          BIT(ASSESSMENT)},
    [KIND_AGENT_STARTED] = {OF_AGENT, .closes = BIT(AGENT)},
    [KIND_AGENT_JOB_STARTED] = {.subject = OF_AGENT},
    [KIND_AGENT_JOB_FINISHED] = {OF_AGENT, .closes = BIT(AGENT)},
    [KIND_AGENT_JOB_FAILED] = {.subject = OF_AGENT},
    [KIND_AGENT_STOPPED] = {.subject = OF_AGENT},
    [KIND_AGENT_ERROR] = {OF_AGENT, .opens = BIT(AGENT)},
    [KIND_AGENT_CRASHED] = {OF_AGENT, .opens = BIT(AGENT)},
    [KIND_AGENT_LOST] = {OF_AGENT, .opens = BIT(AGENT)},
    [KIND_AGENT_RECOVERED] = {OF_AGENT, .closes = BIT(AGENT), .only_closes = true},
    [KIND_POOL_STARVED] = {OF_POOL, .opens = BIT(POOL)},
    [KIND_POOL_RECOVERED] = {OF_POOL, .closes = BIT(POOL), .only_closes = true},
    [KIND_DEPLOYMENT_STARTED] = {.subject = OF_DEPLOYMENT},
    [KIND_DEPLOYMENT_APPLIED] = {OF_DEPLOYMENT, .closes = BIT(DEPLOYMENT)},
    [KIND_DEPLOYMENT_DELETED] = {OF_DEPLOYMENT, .closes = BIT(DEPLOYMENT)},
    [KIND_DEPLOYMENT_FAILED] = {OF_DEPLOYMENT, .opens = BIT(DEPLOYMENT)},
    [KIND_CLUSTER_WARNING] = {OF_OBJECT, .opens = BIT(CLUSTER)},
    [KIND_CLUSTER_NORMAL] = {OF_OBJECT, .closes = BIT(CLUSTER)},
    [KIND_STORM_STARTED] = {OF_STORM, .opens = BIT(STORM)},
    [KIND_STORM_ENDED] = {OF_STORM, .closes = BIT(STORM)},
    [KIND_PROBLEM_RESOLVED] = {.only_closes = true},
    [KIND_PROBLEM_EXPIRED] = {.only_closes = true},
};

enum problem_type lifecycle_opens(enum kind kind)
{
    enum problem_type type = 0;
    while (type < PROBLEM_TYPES && roles[kind].opens != 1u << type)
        type++;
    return type;
}

enum kind problem_all_clear(enum problem_type type)
{
    return type == PROBLEM_DRIFT        ? KIND_DRIFT_CLEARED
           : type == PROBLEM_CHECKS     ? KIND_CHECK_PASSED
           : type == PROBLEM_ASSESSMENT ? KIND_ASSESSMENT_RECOVERED
                                        : KIND_OTHER;
}

bool problem_is_full_success(const struct tf_event *event)
{
    return (event->kind == KIND_RUN_APPLIED || event->kind == KIND_RUN_NO_CHANGES) &&
           !tf_event_has_flag(event, LABEL_TARGETED) &&
           !tf_event_has_flag(event, LABEL_REFRESH_ONLY);
}

static unsigned closed_by_success(const struct ruleset *ruleset, const struct tf_event *event)
{
    if (!problem_is_full_success(event))
        return 0;
    /* No webhook says that drift has cleared, so without a poller a run is the best sign. */
    bool polled = strings_contain(&ruleset->polled_sources, event->source);
    return roles[event->kind].closes & ~(polled ? BIT(DRIFT) : 0);
}

static bool is_healthy(const struct ruleset *ruleset, const struct tf_event *event)
{
    static const char *const reasons[] = {"UpToDate", "TriggeredScaleUp", "ScaledUpGroup",
                                          "Scheduled"};
    const char *reason = pairs_get(&event->labels, LABEL_REASON);
    const struct pairs *more = &ruleset->resolving_reasons;
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (text_equal(reason, reasons[i]))
            return true;
    for (size_t i = 0; i < more->count; i++)
        if (text_equal(event->source, more->items[i].name) &&
            text_equal(reason, more->items[i].value))
            return true;
    return false;
}

unsigned lifecycle_closes(const struct ruleset *ruleset, const struct tf_event *event)
{
    unsigned types = roles[event->kind].closes;
    switch (event->kind) {
    case KIND_RUN_APPLIED:
    case KIND_RUN_NO_CHANGES:
        return closed_by_success(ruleset, event);
    case KIND_DRIFT_CLEARED:
    case KIND_DRIFT_DETECTED:
    case KIND_ASSESSMENT_RECOVERED:
        return event->counts[COUNT_CHECKS_FAILED] == 0 ? types : types & ~BIT(CHECKS);
    case KIND_CLUSTER_NORMAL:
        return is_healthy(ruleset, event) ? types : 0;
    default:
        return types;
    }
}

/* The kind that says whose event this is: for an ending, the kind that it ends. */
static enum kind telling_kind(const struct tf_event *event)
{
    enum kind kind = event->kind;
    if (kind == KIND_PROBLEM_RESOLVED || kind == KIND_PROBLEM_EXPIRED)
        kind_from_name(event->status, &kind);
    return kind;
}

enum problem_type lifecycle_ends(const struct tf_event *event)
{
    enum kind kind = telling_kind(event);
    return kind == event->kind ? PROBLEM_NONE : lifecycle_opens(kind);
}

bool lifecycle_only_closes(enum kind kind)
{
    return roles[kind].only_closes;
}

/* A name as it is if it is short and safe in a URL; else as much of it as is, and its hash. */
static void add_name(struct buffer *key, const char *name)
{
    name = text_or(name, "");
    size_t safe = 0;
    while (isalnum((unsigned char)name[safe]) || (name[safe] && strchr("-_.", name[safe])))
        safe++;
    if (name[safe] == '\0' && safe <= MAX_KEY_PART) {
        buffer_add_bytes(key, name, safe);
        return;
    }
    size_t room = MAX_KEY_PART - KEY_HASH_LENGTH - 1;
    buffer_add_bytes(key, name, safe < room ? safe : room);
    buffer_printf(key, "~%.*s", KEY_HASH_LENGTH, HASH_OF(name).text);
}

static void add_part(struct buffer *key, const char *lead, const char *name)
{
    buffer_add(key, lead);
    add_name(key, name);
}

const char *lifecycle_subject_key(struct arena *arena, const struct tf_event *event)
{
    const struct pairs *labels = &event->labels;
    struct buffer key = {0};
    enum subject_type subject = roles[telling_kind(event)].subject;
    add_name(&key, event->source);
    if (subject == OF_AGENT) {
        /* An agent knows its organization only while it has a job, so that is no part of it. */
        add_part(&key, ":agent=",
                 text_or(pairs_get(labels, LABEL_AGENT_KEY), pairs_get(labels, LABEL_AGENT)));
    } else if (subject == OF_POOL) {
        add_part(&key, ":", event->organization);
        add_part(&key, ":pool=", pairs_get(labels, LABEL_POOL));
    } else if (subject == OF_OBJECT) {
        add_part(&key, ":", pairs_get(labels, LABEL_CLUSTER));
        add_part(&key, ":", pairs_get(labels, LABEL_NAMESPACE));
        add_part(&key, ":", pairs_get(labels, LABEL_OBJECT_KIND));
        add_part(&key, "=", pairs_get(labels, LABEL_OBJECT));
    } else if (subject == OF_STORM) {
        add_part(&key, ":storm=", pairs_get(labels, LABEL_STORM));
    } else {
        add_part(&key, ":", event->organization);
        /* A deployment's name is unique only within its project. */
        if (subject == OF_DEPLOYMENT && event->project)
            add_part(&key, ":project=", event->project);
        add_part(&key, ":", event->workspace);
    }
    return buffer_finish(&key, arena);
}

const char *lifecycle_problem_key(struct arena *arena, const char *subject_key,
                                  enum problem_type type, const struct tf_event *event)
{
    struct buffer key = {0};
    buffer_add(&key, subject_key);
    add_part(&key, ":", problem_types[type].name);
    if (type == PROBLEM_APPROVAL)
        add_part(&key, "=", event->run_id);
    return buffer_finish(&key, arena);
}

const char *problem_subject_key(struct arena *arena, const char *problem_key)
{
    const char *last = strrchr(problem_key, ':');
    return arena_strndup(arena, problem_key, last ? (size_t)(last - problem_key) : 0);
}

const char *problem_index_of_organization(struct arena *arena, const char *source,
                                          const char *organization)
{
    struct tf_event nameless = {.kind = KIND_OTHER, .source = source, .organization = organization};
    return arena_printf(arena, PROBLEM_INDEX "%s", lifecycle_subject_key(arena, &nameless));
}

int64_t lifecycle_memory(const struct tf_event *event)
{
    /* Pods come and go by the thousand, and Kubernetes itself keeps an event for an hour. */
    return roles[telling_kind(event)].subject == OF_OBJECT ? 2 * HOUR : 90 * DAY;
}

struct tf_event problem_ending(struct arena *arena, enum kind kind, const struct tf_event *opening)
{
    struct tf_event event = tf_event_of(kind);
    event.status = kind_names[opening->kind];
    event.organization = opening->organization;
    event.project = opening->project;
    event.workspace = opening->workspace;
    event.tags = opening->tags;
    event.run_id = opening->run_id;
    event.url = opening->url;
    event.title =
        arena_printf(arena, "%s: %s", kind == KIND_PROBLEM_EXPIRED ? "Expired" : "Resolved",
                     text_or(opening->title, kind_headline(opening->kind)));
    return event;
}

struct tf_event lifecycle_ending(struct ledger *ledger, enum kind kind,
                                 const struct tf_event *opening)
{
    struct tf_event event = problem_ending(ledger->arena, kind, opening);
    for (size_t i = 0; i < opening->labels.count; i++)
        if (!tf_event_is_error_label(opening, opening->labels.items[i].name) &&
            strcmp(opening->labels.items[i].name, LABEL_WAS_ACCEPTED) != 0)
            *ARRAY_ADD(ledger->arena, &event.labels) = opening->labels.items[i];
    struct hash_text identity =
        HASH_OF(kind_names[kind], opening->id, timestamp_format(ledger->now).text);
    tf_event_admit(ledger->arena, &event, opening->source, identity.text, ledger->now);
    event.team = opening->team;
    return event;
}
