/* Slack's Web API. A notice can take several calls, since an edit notifies nobody: a failed run
 * broadcasts a reply, and its message is edited. The next call follows from the notice, the memo
 * and the progress alone, so any replica can take over between two of them.
 *
 * Edits are not made on the way, but left in `edits`. Each comes back as an attempt of its own,
 * whose `progress` has the thread. */
#include "slack.h"

#include "outcome.h"
#include "request.h"
#include "slack_buttons.h"
#include "slack_threads.h"

/* Members of `progress`. */
#define EDITED "edited" /* the notice's own message shows it, or has an edit queued */
#define TOLD "told"     /* a post or a reply has carried it */
#define ENDED "ended"   /* the problems whose thread has been told of their end */
#define PLAIN "plain"   /* blocks were refused */
/* Members of the `progress` of a queued edit. */
#define THREAD "thread" /* a copy of the memo's entry for the message */
#define MARKS "marks"   /* for ACTION_MARK, the key of the closed problem */
#define ALONE "alone"   /* no post or reply carries the notice */
#define GONE "gone"     /* the message cannot be edited, so the notice is posted */

enum action {
    ACTION_NONE,
    ACTION_POST,  /* a new message in the channel */
    ACTION_EDIT,  /* make the thread's message show this notice */
    ACTION_REPLY, /* in the thread */
    ACTION_MARK,  /* mark the thread's message as resolved */
};

struct slack_step {
    enum action action;
    cJSON *thread;
    const struct closed_problem *closed; /* set if the thread is that problem's */
};

static bool is_passing(const char *error)
{
    return TEXT_IS_ONE_OF(error, "ratelimited", "rate_limited", "service_unavailable",
                          "request_timeout", "fatal_error", "internal_error", "team_added_to_org",
                          "update_failed", "org_login_required", "external_channel_migrating");
}

/* These pass once someone corrects the token, invites the app or raises the workspace's plan. The
 * thread is not at fault, so it is kept. */
static bool is_about_access(const char *error)
{
    return text_ends_with(error, "_auth") || text_starts_with(error, "token_") ||
           TEXT_IS_ONE_OF(error, "not_authed", "missing_scope", "account_inactive",
                          "not_in_channel", "message_limit_exceeded");
}

static const char *advice_for(const char *error)
{
    if (text_equal(error, "not_in_channel") || text_equal(error, "channel_not_found"))
        return "; check \"channel\", and invite the app to it";
    if (text_equal(error, "team_not_found"))
        return "; with a token for a whole organization, \"channel\" must be an id";
    if (text_equal(error, "missing_scope"))
        return "; the token needs the scope chat:write";
    if (text_ends_with(error, "_auth") || text_starts_with(error, "token_"))
        return "; check \"token\"";
    return "";
}

static bool has_done(const struct attempt *attempt, const char *what)
{
    return json_get(attempt->progress, what) != NULL;
}

/* Whether the notice has to show in the channel, and not only in a thread or as an edit. */
static bool must_notify(const struct notice *notice)
{
    const struct tf_event *event = &notice->event;
    if (notice->mentions.count || notice->form == NOTICE_REMINDER || notice->instead_of)
        return true;
    if (notice->quiet || tf_event_has_flag(event, LABEL_LATE))
        return false;
    return event->severity >= SEVERITY_ERROR || kind_severity(event->kind) >= SEVERITY_ERROR ||
           (kind_is_run(event->kind) && kind_severity(event->kind) >= SEVERITY_WARNING);
}

static bool is_thread_of_closed(const struct notice *notice, const cJSON *thread)
{
    for (size_t i = 0; i < notice->closes.count; i++)
        if (text_equal(notice->closes.items[i].key, json_string(thread, THREAD_PROBLEM)))
            return true;
    return false;
}

/* The message of the notice's run or, failing that, of the problem that it is news of. */
static cJSON *find_home(const struct attempt *attempt, const struct slack_bot *bot)
{
    const struct notice *notice = attempt->notice;
    cJSON *thread =
        slack_thread_find(attempt->memo, bot->channel, THREAD_RUN, slack_run_of(&notice->event));
    if (!thread && (notice->update || notice->form == NOTICE_REMINDER))
        thread = slack_thread_find(attempt->memo, bot->channel, THREAD_PROBLEM, notice->opens);
    return thread;
}

static enum action action_at_home(const struct attempt *attempt, const cJSON *home)
{
    const struct notice *notice = attempt->notice;
    bool same_subject = text_equal(json_string(home, THREAD_RUN), slack_run_of(&notice->event));
    bool is_stale = same_subject && slack_thread_is_ahead(home, &notice->event);
    if (same_subject && !is_stale && notice->form == NOTICE_EVENT && !has_done(attempt, EDITED))
        return ACTION_EDIT;

    bool is_news = notice->opens || is_thread_of_closed(notice, home) || must_notify(notice) ||
                   (is_stale && (notice->always || notice->event.severity >= SEVERITY_WARNING));
    return is_news && !has_done(attempt, TOLD) ? ACTION_REPLY : ACTION_NONE;
}

static bool is_edit(struct slack_step step)
{
    return step.action == ACTION_EDIT || step.action == ACTION_MARK;
}

/* An edit is dropped if the memo says that a later one was queued for its message. A mark overtakes
 * nothing, since it leaves the details of the edit before it. */
static struct slack_step queued_step(const struct attempt *attempt, const struct slack_bot *bot)
{
    const struct notice *notice = attempt->notice;
    cJSON *thread = cJSON_GetObjectItemCaseSensitive(attempt->progress, THREAD);
    for (size_t i = 0; i < notice->closes.count; i++)
        if (text_equal(notice->closes.items[i].key, json_string(attempt->progress, MARKS)))
            return (struct slack_step){ACTION_MARK, thread, &notice->closes.items[i]};
    if (has_done(attempt, GONE))
        return (struct slack_step){.action = ACTION_POST};
    const cJSON *now =
        slack_thread_find(attempt->memo, bot->channel, "ts", json_string(thread, "ts"));
    if (now && slack_thread_has_moved_on(now, thread))
        return (struct slack_step){.action = ACTION_NONE};
    return (struct slack_step){.action = ACTION_EDIT, .thread = thread};
}

/* First the notice's own message, then the threads of the problems that it ends. */
static struct slack_step next_step(const struct attempt *attempt, const struct slack_bot *bot)
{
    const struct notice *notice = attempt->notice;
    if (has_done(attempt, THREAD))
        return queued_step(attempt, bot);
    if (notice->about) {
        cJSON *thread =
            slack_thread_find(attempt->memo, bot->channel, THREAD_PROBLEM, notice->about);
        enum action telling = thread ? ACTION_REPLY : ACTION_POST;
        return (struct slack_step){has_done(attempt, TOLD) ? ACTION_NONE : telling, thread, NULL};
    }
    cJSON *home = find_home(attempt, bot);
    enum action action = home ? action_at_home(attempt, home) : ACTION_NONE;
    if (action != ACTION_NONE)
        return (struct slack_step){.action = action, .thread = home};

    bool is_untold = !home && !has_done(attempt, TOLD);
    if (is_untold && (notice->opens || (notice->rule && slack_run_of(&notice->event))))
        return (struct slack_step){.action = ACTION_POST};

    for (size_t i = 0; i < notice->closes.count; i++) {
        const struct closed_problem *closed = &notice->closes.items[i];
        cJSON *thread = slack_thread_find(attempt->memo, bot->channel, THREAD_PROBLEM, closed->key);
        if (thread && thread != home && !text_equal(closed->key, notice->opens)) {
            bool has_heard = state_has(attempt->progress, ENDED, closed->key);
            return (struct slack_step){has_heard ? ACTION_MARK : ACTION_REPLY, thread, closed};
        }
    }
    return (struct slack_step){.action = is_untold ? ACTION_POST : ACTION_NONE};
}

static void record_post(struct attempt *attempt, const struct slack_bot *bot, const cJSON *answer)
{
    const struct notice *notice = attempt->notice;
    if (notice->test || !json_string(answer, "ts") ||
        (!notice->opens && !slack_run_of(&notice->event)))
        return;
    cJSON *thread = slack_thread_add(attempt->memo, bot->channel, answer);
    slack_thread_show(thread, &notice->event);
    if (notice->opens)
        slack_threads_assign(attempt->memo, notice->opens, thread);
}

static void record(struct attempt *attempt, const struct slack_bot *bot, struct slack_step step,
                   const cJSON *answer)
{
    if (step.action == ACTION_POST || step.action == ACTION_EDIT)
        state_set_int(attempt->progress, EDITED, 1);
    if (step.action == ACTION_POST || step.action == ACTION_REPLY)
        state_set_int(attempt->progress, TOLD, 1);

    if (step.action == ACTION_POST)
        record_post(attempt, bot, answer);
    else if (step.action == ACTION_EDIT)
        slack_thread_show(step.thread, &attempt->notice->event);
    else if (step.action == ACTION_MARK)
        slack_threads_assign(attempt->memo, step.closed->key, NULL);
    else if (step.closed)
        state_add(attempt->progress, ENDED, step.closed->key);
}

static void queue_edit(struct attempt *attempt, const struct slack_bot *bot, struct slack_step step)
{
    struct arena *arena = attempt->arena;
    record(attempt, bot, step, NULL);
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_tree(&out, THREAD, step.thread);
    if (step.action == ACTION_MARK)
        json_put_string(&out, MARKS, step.closed->key);
    else if (!has_done(attempt, TOLD) && action_at_home(attempt, step.thread) == ACTION_NONE)
        json_put_int(&out, ALONE, 1);
    json_close(&out, '}');
    const char *message =
        arena_printf(arena, "%s/%s", text_or(json_string(step.thread, "channel"), ""),
                     text_or(json_string(step.thread, "ts"), ""));
    *ARRAY_ADD(arena, &attempt->edits) = (struct pair){message, buffer_finish(&out, arena)};
}

/* Queues the edits that come next. Then asks for another call or, if none is needed, brings the
 * memo up to date. */
static struct outcome carry_on(struct attempt *attempt, const struct slack_bot *bot)
{
    const struct notice *notice = attempt->notice;
    if (has_done(attempt, THREAD))
        return (struct outcome){.verdict = VERDICT_SENT};
    struct slack_step step = next_step(attempt, bot);
    for (; is_edit(step); step = next_step(attempt, bot))
        queue_edit(attempt, bot, step);
    if (step.action != ACTION_NONE)
        return (struct outcome){.verdict = VERDICT_MORE};

    cJSON *home = find_home(attempt, bot);
    for (size_t i = 0; i < notice->closes.count; i++)
        if (!text_equal(notice->closes.items[i].key, notice->opens))
            slack_threads_assign(attempt->memo, notice->closes.items[i].key, NULL);
    if (home && notice->opens)
        slack_threads_assign(attempt->memo, notice->opens, home);
    slack_threads_prune(attempt->memo);
    return (struct outcome){.verdict = VERDICT_SENT};
}

struct outbound slack_bot_render(struct attempt *attempt, const struct slack_bot *bot)
{
    struct arena *arena = attempt->arena;
    bool is_over = !has_done(attempt, THREAD) && carry_on(attempt, bot).verdict == VERDICT_SENT;
    struct slack_step step = next_step(attempt, bot);
    if (is_over || step.action == ACTION_NONE)
        return (struct outbound){.transport = TRANSPORT_NONE};
    bool is_first_word = !is_edit(step) && !has_done(attempt, TOLD);

    struct buffer body = {0};
    json_open(&body, NULL, '{');
    json_put_string(&body, "channel",
                    step.thread ? json_string(step.thread, "channel") : bot->channel);
    if (step.thread)
        json_put_string(&body, is_edit(step) ? "ts" : "thread_ts", json_string(step.thread, "ts"));
    if (step.action == ACTION_REPLY && is_first_word && must_notify(attempt->notice))
        json_put_bool(&body, "reply_broadcast", true);
    json_put_string(&body, "parse", "none");
    bool is_plain = has_done(attempt, PLAIN);
    bool has_buttons = bot->app_token && !is_plain && step.action != ACTION_MARK;
    const char *buttons = has_buttons ? slack_buttons_block(attempt) : NULL;
    if (bot->app_token && is_edit(step) && !buttons)
        json_put_raw(&body, "blocks", "[]"); /* takes away those that it had */
    if (step.action == ACTION_MARK)
        slack_put_ending(arena, &body, attempt->notice, step.closed);
    else
        slack_put_message(arena, &body, attempt->notice, attempt->now,
                          is_plain ? SLACK_PLAIN : SLACK_BLOCKS, is_first_word, buttons);
    json_close(&body, '}');

    const char *url =
        request_url(arena, bot->api_url, is_edit(step) ? "chat.update" : "chat.postMessage");
    struct outbound outbound = request_json(arena, url, &body);
    pairs_set(arena, &outbound.http.headers, "Content-Type", "application/json; charset=utf-8");
    pairs_set(arena, &outbound.http.headers, "Authorization",
              arena_printf(arena, "Bearer %s", bot->token));
    outbound.verdict_in_body = true;
    /* Slack answers with the whole message. */
    outbound.http.max_reply = (size_t)512 * 1024;
    return outbound;
}

static struct outcome judge_error(struct attempt *attempt, const struct slack_bot *bot,
                                  struct slack_step step, const char *error, int64_t retry_after)
{
    if (is_about_access(error)) {
        struct outcome outcome =
            outcome_of(attempt, VERDICT_RETRY, "Slack said %s%s", error, advice_for(error));
        outcome.refused = true;
        return outcome;
    }
    if (is_passing(error)) {
        struct outcome outcome = outcome_of(attempt, VERDICT_RETRY, "Slack said %s", error);
        outcome.pause = retry_after;
        if (!retry_after && text_starts_with(error, "rate"))
            outcome.pause = THROTTLE_PAUSE;
        return outcome;
    }
    if (slack_refused_layout(error) && !has_done(attempt, PLAIN)) {
        state_set_int(attempt->progress, PLAIN, 1);
        return (struct outcome){.verdict = VERDICT_MORE};
    }
    /* The message is deleted, locked or too old, so the notice goes to the channel as a new post.
     * If the channel itself is at fault, that post is refused too. */
    if (step.action == ACTION_EDIT && has_done(attempt, ALONE)) {
        state_set_int(attempt->progress, GONE, 1);
        return (struct outcome){.verdict = VERDICT_MORE};
    }
    if (step.action == ACTION_REPLY) {
        slack_thread_forget(attempt->memo, step.thread);
        return carry_on(attempt, bot);
    }
    return outcome_of(attempt, VERDICT_REJECTED, "Slack said %s%s", error, advice_for(error));
}

struct outcome slack_bot_judge(struct attempt *attempt, const struct slack_bot *bot,
                               union inbound inbound)
{
    struct outcome outcome = outcome_of_http(attempt, inbound);
    if (outcome.verdict != VERDICT_SENT)
        return outcome;

    const struct http_reply *reply = inbound.http;
    const cJSON *answer = json_try(attempt->arena, reply->body, reply->body_length);
    struct slack_step step = next_step(attempt, bot);
    if (json_bool(answer, "ok", false)) {
        record(attempt, bot, step, answer);
        return carry_on(attempt, bot);
    }

    const char *error = json_string(answer, "error");
    if (!error)
        return outcome_of(attempt, VERDICT_RETRY,
                          "HTTP %d, but not from Slack's API; check \"api_url\"", reply->status);
    return judge_error(attempt, bot, step, error, reply->retry_after);
}
