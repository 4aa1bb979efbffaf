/* Asks each store for its queues and for why destinations fail, and then counts open problems. */
#include "checkup.h"

#include <stdlib.h>
#include <string.h>

#include "filter.h"
#include "subjects.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/tfc.h"

/* The tally of open problems takes a read of each subject that has one, so it is reused for
 * TALLY_REST_EACH per subject: a small one is always fresh, and a large one is seldom taken. */
#define TALLY_PAGE 200
#define TALLY_REST_EACH 50
#define TALLY_LONGEST_REST (2 * MINUTE)
#define POLLS_MISSED 3

struct examiner {
    struct admin *admin;
    struct arena *arena;
    checkup_done *done;
    void *context;
    bool count_problems;
    struct checkup checkup;

    bool in_spool;
    struct strings trouble_keys;
    struct tally tally;
    int64_t subjects;
};

static struct store *store_in_hand(const struct examiner *examiner)
{
    return admin_db(examiner->admin, examiner->in_spool)->store;
}

const char *checkup_queue_trouble(struct arena *arena, const struct queue_totals *backlog,
                                  int64_t patience)
{
    if (backlog->pending > 0 && backlog->oldest_age > patience)
        return arena_printf(arena, "%s has had a message waiting for over %s", backlog->name,
                            duration_format(patience).text);
    if (backlog->dead > 0 && backlog->failure)
        return arena_printf(arena, "%s has a dead delivery, and its last attempt failed",
                            backlog->name);
    return NULL;
}

static const char *first_trouble(struct arena *arena, const struct checkup *checkup)
{
    if (checkup->store_error)
        return arena_printf(arena, "the store is failing: %s", checkup->store_error);
    if (checkup->spool_error)
        return arena_printf(arena, "the spool is failing: %s", checkup->spool_error);
    for (size_t i = 0; i < checkup->config->destinations.count; i++) {
        const char *trouble = checkup_queue_trouble(arena, &checkup->backlogs.items[i],
                                                    checkup->config->heartbeat.stuck_after);
        if (trouble)
            return trouble;
    }
    for (size_t i = 0; i < checkup->sources.count; i++) {
        const struct source_health *health = &checkup->sources.items[i];
        if (health->trouble)
            return arena_printf(arena, "%s: %s", health->source->name, health->trouble);
    }
    return NULL;
}

static void finish(struct examiner *examiner)
{
    examiner->checkup.trouble = first_trouble(examiner->arena, &examiner->checkup);
    examiner->done(examiner->admin->stopped ? NULL : &examiner->checkup, examiner->context);
    arena_free(examiner->arena);
}

static void count_problem(struct tally *tally, const struct teams *teams,
                          const struct problem *problem)
{
    const char *team = text_or(teams_of_stored(teams, &problem->event), "");
    int64_t *of_team = table_get(&tally->by_team, team);
    if (!of_team)
        table_put(&tally->by_team, team, of_team = xcalloc(SEVERITIES, sizeof *of_team));
    of_team[problem->severity]++;
    tally->open[problem->severity]++;
}

static void on_subjects(const struct store_reply *reply, const struct subject_page *page,
                        void *context)
{
    struct examiner *examiner = context;
    struct tally *tally = &examiner->tally;
    for (size_t i = 0; i < page->subjects.count; i++, examiner->subjects++)
        for (size_t j = 0; j < page->subjects.items[i].problems.count; j++)
            count_problem(tally, &examiner->checkup.config->ruleset.teams,
                          &page->subjects.items[i].problems.items[j]);
    if (page->next) {
        subjects_read(examiner->admin, SUBJECTS_OPEN, page->next, TALLY_PAGE, on_subjects,
                      examiner);
        return;
    }

    int64_t rest = examiner->subjects * TALLY_REST_EACH;
    if (reply->status == STORE_OK && !examiner->admin->stopped) {
        tally->taken = true;
        tally->good_until =
            clock_elapsed() + (rest < TALLY_LONGEST_REST ? rest : TALLY_LONGEST_REST);
        table_clear(&examiner->admin->tally.by_team, free);
        examiner->admin->tally = *tally;
        examiner->checkup.tally = tally;
    } else {
        table_clear(&tally->by_team, free);
        examiner->admin->tally.good_until = 0;
    }
    finish(examiner);
}

static void take_tally(struct examiner *examiner)
{
    struct tally *last = &examiner->admin->tally;
    if (!examiner->count_problems || examiner->checkup.store_error) {
        finish(examiner);
    } else if (last->taken && clock_elapsed() < last->good_until) {
        examiner->checkup.tally = last;
        finish(examiner);
    } else {
        last->good_until = NEVER; /* other checkups use the old tally until this one is done */
        subjects_read(examiner->admin, SUBJECTS_OPEN, NULL, TALLY_PAGE, on_subjects, examiner);
    }
}

static void on_queues(const struct store_reply *reply, void *context);

static void leave_store(struct examiner *examiner, const struct store_reply *last_reply)
{
    struct checkup *checkup = &examiner->checkup;
    if (examiner->admin->stopped) {
        finish(examiner);
        return;
    }
    const char *error = last_reply->status == STORE_OK ? store_trouble(store_in_hand(examiner))
                                                       : text_or(last_reply->error, "no answer");
    *(examiner->in_spool ? &checkup->spool_error : &checkup->store_error) =
        arena_strdup(examiner->arena, error);
    if (examiner->in_spool || !checkup->has_spool) {
        take_tally(examiner);
        return;
    }
    examiner->in_spool = true;
    store_queues(store_in_hand(examiner), on_queues, examiner);
}

static void on_troubles(const struct store_reply *reply, void *context)
{
    struct examiner *examiner = context;
    for (size_t i = 0; i < reply->records.count; i++) {
        struct queue_totals *backlog = &examiner->checkup.backlogs.items[i];
        const cJSON *json = json_parse_stored(examiner->arena, reply->records.items[i].value);
        if (json && !backlog->failure) {
            backlog->failed_at = json_string(json, "time");
            backlog->failure = text_or(json_string(json, "reason"), "no reason was given");
        }
    }
    leave_store(examiner, reply);
}

static struct queue_totals *backlog_of(struct examiner *examiner, const char *name)
{
    struct checkup *checkup = &examiner->checkup;
    for (size_t i = 0; i < checkup->backlogs.count; i++)
        if (strcmp(checkup->backlogs.items[i].name, name) == 0)
            return &checkup->backlogs.items[i];
    struct queue_totals *backlog = ARRAY_ADD(examiner->arena, &checkup->backlogs);
    backlog->name = arena_strdup(examiner->arena, name);
    return backlog;
}

static void on_queues(const struct store_reply *reply, void *context)
{
    struct examiner *examiner = context;
    bool has_messages = false;
    for (size_t i = 0; i < reply->queues.count; i++) {
        const struct store_queue *queue = &reply->queues.items[i];
        if (text_equal(queue->name, QUEUE_REPLAY))
            examiner->checkup.spooled += queue->pending;
        if (!text_starts_with(queue->name, QUEUE_OF_DESTINATION))
            continue;
        struct queue_totals *backlog =
            backlog_of(examiner, queue->name + strlen(QUEUE_OF_DESTINATION));
        backlog->pending += queue->pending;
        backlog->dead += queue->dead;
        if (backlog->oldest_age < queue->oldest_age)
            backlog->oldest_age = queue->oldest_age;
        has_messages = true;
    }
    /* The `trouble/` records of a spool with no queued message date from an outage that is over. */
    if (examiner->admin->stopped || reply->status != STORE_OK ||
        examiner->trouble_keys.count == 0 || (examiner->in_spool && !has_messages))
        leave_store(examiner, reply);
    else
        store_get(store_in_hand(examiner), &examiner->trouble_keys, on_troubles, examiner);
}

/* A poll is overdue only counting from when this replica became the leader. */
static int64_t time_without_poll(struct admin *admin, const char *source,
                                 const struct tfc_health *health)
{
    int64_t now = clock_now();
    int64_t *off_duty = table_get(&admin->off_duty, source);
    if (!off_duty)
        table_put(&admin->off_duty, source, off_duty = xcalloc(1, sizeof *off_duty));
    if (!*off_duty || !health->leading)
        *off_duty = now;
    return now - (health->last_poll > *off_duty ? health->last_poll : *off_duty);
}

static void add_source(struct examiner *examiner, const struct source *source)
{
    struct source_health *finding = ARRAY_ADD(examiner->arena, &examiner->checkup.sources);
    const struct tfc_settings *api = tfc_settings_of(source);
    struct tfc_health health;
    finding->source = source;
    if (!api || !examiner->admin->tfc || !tfc_health(examiner->admin->tfc, source->name, &health))
        return;

    int64_t patience = POLLS_MISSED * api->poll + examiner->checkup.config->heartbeat.stuck_after;
    finding->has_api = true;
    finding->token_refused = health.token_refused;
    finding->polls_here = health.leading;
    finding->last_poll = health.last_poll;
    finding->overdue = time_without_poll(examiner->admin, source->name, &health) > patience;
    if (finding->token_refused)
        finding->trouble = "the API token is refused";
    else if (finding->overdue)
        finding->trouble = arena_printf(examiner->arena, "no poll has gone through for over %s",
                                        duration_format(patience).text);
}

void checkup_take(struct admin *admin, bool count_problems, checkup_done *done, void *context)
{
    struct arena *arena = arena_new();
    struct config *config = config_retain(admin_rules(admin));
    config_release_with(arena, config);
    struct examiner *examiner = ARENA_NEW(arena, struct examiner);
    *examiner = (struct examiner){
        .admin = admin,
        .arena = arena,
        .done = done,
        .context = context,
        .count_problems = count_problems,
        .checkup = {.config = config,
                    .ready = !intake_trouble(pipeline_intake(admin->pipeline)),
                    .has_spool = pipeline_spool(admin->pipeline) != NULL},
    };
    for (size_t i = 0; i < config->destinations.count; i++) {
        const struct destination *destination = &config->destinations.items[i];
        struct queue_totals *backlog = ARRAY_ADD(arena, &examiner->checkup.backlogs);
        *backlog = (struct queue_totals){.name = destination->name, .destination = destination};
        if (admin->slack)
            backlog->buttons = slack_health(admin->slack, arena, destination);
        strings_add(arena, &examiner->trouble_keys, decide_trouble_key(arena, destination->name));
    }
    for (size_t i = 0; i < config->sources.count; i++)
        add_source(examiner, &config->sources.items[i]);
    store_queues(store_in_hand(examiner), on_queues, examiner);
}
