/* Resolving a problem by hand, and with a storm its members if asked.
 *
 * A storm names only its first members, so they are found by walking the open problems. They are
 * closed before the storm is, so that a request that fails half way can be repeated. */
#include <inttypes.h>

#include "answers.h"
#include "routes.h"
#include "subjects.h"

/* The members among this many subjects are closed in one commit. */
#define PAGE 16

struct resolving {
    struct call *call;
    struct answer answer;
    bool is_forbidden;
    bool is_stale; /* the problem is not the one that the request names */
    struct error error;
    const char *subject_key;
    const char *storm; /* its name; NULL if the problem is no storm of ours */
    bool was_open;     /* when the request came */
    bool resolved;     /* by the last transaction */
    int64_t members_resolved, members_open;

    /* The page of subjects in hand. */
    struct arena *page;
    struct strings members;
    int64_t resolved_in_page;
    const char *next;
};

static void transact(struct resolving *resolving, transaction_step *step, transaction_done *done)
{
    db_transact(pipeline_db(resolving->call->admin->pipeline), step, done, resolving);
}

/* A storm that was resolved by hand keeps its name until the next one breaks out. */
static const char *storm_name(struct ledger *ledger, const struct resolving *resolving,
                              const struct subject *subject)
{
    const char *key = arena_printf(ledger->arena, "%s:storm", subject->key);
    return text_equal(key, resolving->call->operand) ? subject->storm.name : NULL;
}

static void resolve(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct resolving *resolving = context;
    const struct subject *subject = subject_load(ledger, resolving->subject_key);
    const char *storm = storm_name(ledger, resolving, subject);
    /* A storm ends with its last member, and another may have broken out under its key since. */
    bool is_over = resolving->storm && !text_equal(storm, resolving->storm);
    resolving->is_forbidden = !resolving->storm && !answers_are_allowed(resolving->call, ledger);
    enum answer_result result = is_over || resolving->is_forbidden
                                    ? ANSWER_ABSENT
                                    : answer_resolve(ledger, &resolving->answer, &resolving->error);
    resolving->resolved = result == ANSWER_DONE;
    resolving->is_stale = result == ANSWER_STALE;
    resolving->members_open = resolving->resolved && storm ? subject->storm.open : 0;
}

static void on_resolved(const struct store_reply *reply, void *context)
{
    const struct resolving *resolving = context;
    struct call *call = resolving->call;
    if (call_failed(call, reply))
        return;
    if (resolving->is_forbidden) {
        answers_forbid(call);
        return;
    }
    if (resolving->is_stale) {
        answers_refuse(call, ANSWER_STALE, &resolving->error);
        return;
    }
    if (!resolving->resolved && !resolving->was_open && resolving->members_resolved == 0) {
        call_refuse(call, 404, "no open problem has that key");
        return;
    }
    log_info("resolved by hand", "problem", call->operand, "by", resolving->answer.actor, "peer",
             call->request->peer, "members",
             resolving->storm ? arena_printf(call->arena, "%" PRId64, resolving->members_resolved)
                              : NULL);
    json_open(&call->out, NULL, '{');
    json_put_string(&call->out, "resolved", call->operand);
    if (resolving->storm || resolving->members_open) {
        json_open(&call->out, "members", '{');
        json_put_int(&call->out, "resolved", resolving->members_resolved);
        json_put_int(&call->out, "open", resolving->members_open);
        json_close(&call->out, '}');
    }
    json_close(&call->out, '}');
    call_answer(call);
}

static bool is_member(const struct resolving *resolving, const struct problem *problem)
{
    return problem && filter_allows(&resolving->call->filter, &problem->event) &&
           text_equal(pairs_get(&problem->storms, resolving->subject_key), resolving->storm);
}

static void resolve_members(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct resolving *resolving = context;
    /* A member may have closed since it was listed, and its key been reopened outside the storm. */
    struct strings members = {0};
    for (size_t i = 0; i < resolving->members.count; i++) {
        const char *key = resolving->members.items[i];
        const struct subject *subject =
            subject_load(ledger, problem_subject_key(ledger->arena, key));
        if (is_member(resolving, subject_problem(subject, key)))
            strings_add(ledger->arena, &members, key);
    }
    resolving->resolved_in_page = 0;
    for (size_t i = 0; i < members.count && !ledger->incomplete; i++)
        resolving->resolved_in_page +=
            decide_resolve(ledger, members.items[i], resolving->answer.actor);
}

static subjects_done on_subjects;

static void turn_page(struct resolving *resolving)
{
    if (resolving->next)
        subjects_read(resolving->call->admin, SUBJECTS_OPEN, resolving->next, PAGE, on_subjects,
                      resolving);
    else
        transact(resolving, resolve, on_resolved);
}

static void on_members_resolved(const struct store_reply *reply, void *context)
{
    struct resolving *resolving = context;
    if (call_failed(resolving->call, reply))
        return;
    resolving->members_resolved += resolving->resolved_in_page;
    turn_page(resolving);
}

static void on_subjects(const struct store_reply *reply, const struct subject_page *page,
                        void *context)
{
    struct resolving *resolving = context;
    if (call_failed(resolving->call, reply))
        return;
    arena_free(resolving->page);
    resolving->page = arena_new();
    resolving->next = arena_strdup(resolving->page, page->next);
    resolving->members = (struct strings){0};
    for (size_t i = 0; i < page->subjects.count; i++) {
        const struct subject *subject = &page->subjects.items[i];
        for (size_t j = 0; j < subject->problems.count; j++)
            if (is_member(resolving, &subject->problems.items[j]))
                strings_add(resolving->page, &resolving->members,
                            arena_strdup(resolving->page, subject->problems.items[j].key));
    }
    if (resolving->members.count)
        transact(resolving, resolve_members, on_members_resolved);
    else
        turn_page(resolving);
}

static void find_storm(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct resolving *resolving = context;
    struct call *call = resolving->call;
    const struct subject *subject = subject_load(ledger, resolving->subject_key);
    resolving->storm = answers_are_allowed(call, ledger)
                           ? arena_strdup(call->arena, storm_name(ledger, resolving, subject))
                           : NULL;
    resolving->was_open = subject_problem(subject, call->operand) != NULL;
    resolving->is_stale =
        answer_check(ledger, &resolving->answer, &resolving->error) == ANSWER_STALE;
}

static void on_storm_found(const struct store_reply *reply, void *context)
{
    struct resolving *resolving = context;
    if (call_failed(resolving->call, reply))
        return;
    if (resolving->storm && !resolving->is_stale)
        subjects_read(resolving->call->admin, SUBJECTS_OPEN, NULL, PAGE, on_subjects, resolving);
    else
        transact(resolving, resolve, on_resolved);
}

static void free_page(void *resolving)
{
    arena_free(((struct resolving *)resolving)->page);
}

void problems_resolve(struct call *call)
{
    struct resolving *resolving = ARENA_NEW(call->arena, struct resolving);
    resolving->call = call;
    resolving->subject_key = problem_subject_key(call->arena, call->operand);
    arena_defer(call->arena, free_page, resolving);
    if (!answers_read_request(call, &resolving->answer))
        return;

    const char *members = text_or(call_parameter(call, "members"), "false");
    if (text_equal(members, "true"))
        transact(resolving, find_storm, on_storm_found);
    else if (text_equal(members, "false"))
        transact(resolving, resolve, on_resolved);
    else
        call_refuse(call, 400, "\"members\" must be true or false");
}
