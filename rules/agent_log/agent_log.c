/* Follows an agent through its log: who it is, the job in hand, and the events that result. An
 * event's identity comes from its line, so reading a log again gives only duplicates. */
#include "tfbell/rules/agent_log.h"

#include <inttypes.h>
#include <stdlib.h>

#include "meaning.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

/* An agent that waits for jobs again has recovered, but only once in this time: one that errs and
 * waits by turns would otherwise page at each turn. A finished job or a start always counts. */
#define RELAPSE_TIME HOUR

/* Where in the log something happened. */
struct log_mark {
    struct hash_text identity;
    int64_t time;
};

struct agent_job {
    char *run_id, *type, *organization, *workspace;
    struct log_mark start;
    bool start_is_held;
    bool awaits_handling; /* it was received, and "Handling run" has yet to come */
    bool failed;
};

struct agent_log {
    struct agent_log_options options;
    char *name, *id, *pool; /* as logged */
    struct agent_job job;
    bool is_starting;
    bool is_presumed_up; /* a start was reported that the log has yet to show */
    char *in_trouble;    /* the key under which an error stands */

    int64_t dated;     /* the time of the latest line that had one */
    int64_t undated;   /* lines since then */
    int64_t latest;    /* the time of the latest event */
    int64_t failed;    /* and of the latest error */
    int64_t recovered; /* when it last recovered by merely waiting */
    int64_t understood;
};

/* NULL changes nothing. */
static void learn(char **field, const char *value)
{
    if (!value)
        return;
    free(*field);
    *field = xstrdup(value);
}

static void forget(char **field)
{
    free(*field);
    *field = NULL;
}

static void forget_job(struct agent_job *job)
{
    free(job->run_id);
    free(job->type);
    free(job->organization);
    free(job->workspace);
    *job = (struct agent_job){0};
}

static const char *agent_name(const struct agent_log *log)
{
    return text_or(log->options.name, text_or(log->name, text_or(log->id, log->options.host)));
}

/* The name in the key of the agent's problem. A nameless agent has a new id at each start, so a
 * wrapper takes the host: the next agent.started must close this life's agent.crashed. */
static const char *agent_key(const struct agent_log *log)
{
    bool is_nameless = !log->options.name && !log->name;
    return is_nameless && log->options.life ? log->options.host : agent_name(log);
}

static struct tf_event event_at(const struct agent_log *log, struct arena *arena, enum kind kind,
                                const struct log_mark *mark)
{
    const struct agent_job *job = &log->job;
    struct tf_event event = tf_event_of(kind);
    event.id = arena_strdup(arena, HASH_OF(kind_names[kind], mark->identity.text).text);
    event.time = mark->time;
    event.run_id = job->run_id;
    event.organization = job->organization;
    event.workspace = job->workspace;
    if (text_equal(job->type, "plan") || text_equal(job->type, "apply"))
        event.phase = job->type;
    pairs_set(arena, &event.labels, LABEL_AGENT, agent_name(log));
    if (!text_equal(agent_key(log), agent_name(log)))
        pairs_set(arena, &event.labels, LABEL_AGENT_KEY, agent_key(log));
    pairs_set(arena, &event.labels, "agent_id", log->id);
    pairs_set(arena, &event.labels, "pool_id", log->pool);
    pairs_set(arena, &event.labels, "job", job->type);
    return event;
}

static void emit(struct agent_log *log, const struct tf_event *event)
{
    log->latest = event->time;
    log->options.emit(event, log->options.context);
}

void agent_log_settle(struct agent_log *log)
{
    if (!log->job.start_is_held)
        return;
    log->job.start_is_held = false;
    struct arena *arena = arena_new();
    struct tf_event event = event_at(log, arena, KIND_AGENT_JOB_STARTED, &log->job.start);
    emit(log, &event);
    arena_free(arena);
}

/* For the kinds that end an agent's problem. */
static void report_health(struct agent_log *log, struct arena *arena, enum kind kind,
                          struct log_mark mark)
{
    /* The gateway lets a failure win a tie of times, but this line is known to come after it. */
    if (mark.time == log->failed)
        mark.time++;
    struct tf_event event = event_at(log, arena, kind, &mark);
    emit(log, &event);

    /* An agent without a name may have an error open under its host's name or its former id. */
    if (log->in_trouble && !text_equal(log->in_trouble, agent_key(log))) {
        event = event_at(log, arena, KIND_AGENT_RECOVERED, &mark);
        pairs_set(arena, &event.labels, LABEL_AGENT, log->in_trouble);
        emit(log, &event);
    }
    forget(&log->in_trouble);
}

static void report_failure(struct agent_log *log, struct arena *arena, enum kind kind,
                           const struct agent_line *line, struct log_mark mark)
{
    /* If report_health added a millisecond, an error of the same time must not pass for late. */
    if (mark.time == log->latest - 1)
        mark.time++;
    struct tf_event event = event_at(log, arena, kind, &mark);
    event.message = agent_line_summary(arena, line);
    pairs_set(arena, &event.labels, LABEL_REASON, agent_line_reason(line));
    emit(log, &event);
    if (kind == KIND_AGENT_ERROR) {
        log->failed = mark.time;
        learn(&log->in_trouble, agent_key(log));
    }
}

static void learn_agent(struct agent_log *log, const struct agent_line *line,
                        enum agent_meaning meaning)
{
    if (meaning == MEANS_STARTING) {
        forget(&log->id);
        learn(&log->name, agent_line_name(line, "name"));
    }
    learn(&log->name, agent_line_name(line, "agent_name"));
    learn(&log->id, agent_line_name(line, "agent_id"));
    learn(&log->pool, agent_line_name(line, "agent_pool_id"));
}

static void learn_job(struct agent_job *job, const struct agent_line *line)
{
    const char *job_id = agent_line_name(line, "job_id");
    learn(&job->run_id, text_starts_with(job_id, "run-") ? job_id : NULL);
    learn(&job->run_id, agent_line_name(line, "run_id"));
    learn(&job->type, job->type ? NULL : agent_line_name(line, "run_operation"));
    learn(&job->type, agent_line_name(line, "job_type"));
    learn(&job->organization, agent_line_name(line, "organization_name"));
    learn(&job->workspace, agent_line_name(line, "workspace_name"));
}

static bool leaves_the_job(const struct agent_job *job, enum agent_meaning meaning)
{
    return meaning == MEANS_STARTING || meaning == MEANS_REGISTERED || meaning == MEANS_IDLE ||
           meaning == MEANS_JOB_RECEIVED || (meaning == MEANS_JOB_HANDLED && !job->awaits_handling);
}

/* An agent has started once it is registered, or asks for work. Were it sooner, one that cannot
 * register would resolve its page, and page again, at each restart. */
static bool completes_a_start(const struct agent_log *log, enum agent_meaning meaning)
{
    return meaning == MEANS_REGISTERED ||
           (log->is_starting && (meaning == MEANS_IDLE || meaning == MEANS_JOB_RECEIVED));
}

static void follow_job(struct agent_log *log, struct arena *arena, const struct agent_line *line,
                       enum agent_meaning meaning, struct log_mark mark)
{
    struct agent_job *job = &log->job;
    if (meaning == MEANS_JOB_RECEIVED || meaning == MEANS_JOB_HANDLED) {
        if (!job->awaits_handling) {
            job->start = mark;
            job->start_is_held = true;
        }
        job->awaits_handling = meaning == MEANS_JOB_RECEIVED;
    }
    if (meaning != MEANS_JOB_RECEIVED)
        agent_log_settle(log);

    /* One failure may take several lines, and "Finished" may follow them. */
    if (meaning == MEANS_JOB_FAILED && !job->failed) {
        report_failure(log, arena, KIND_AGENT_JOB_FAILED, line, mark);
        job->failed = true;
    } else if (meaning == MEANS_JOB_FINISHED) {
        if (!job->failed)
            report_health(log, arena, KIND_AGENT_JOB_FINISHED, mark);
        forget_job(job);
    }
}

static void follow(struct agent_log *log, struct arena *arena, const struct agent_line *line,
                   enum agent_meaning meaning, struct log_mark mark)
{
    if (leaves_the_job(&log->job, meaning)) {
        agent_log_settle(log);
        forget_job(&log->job);
    }
    learn_agent(log, line, meaning);
    if (completes_a_start(log, meaning)) {
        if (!log->is_presumed_up || log->in_trouble)
            report_health(log, arena, KIND_AGENT_STARTED, mark);
        log->is_starting = log->is_presumed_up = false;
    }
    learn_job(&log->job, line);
    follow_job(log, arena, line, meaning, mark);

    if (meaning == MEANS_STARTING) {
        log->is_starting = true;
    } else if (meaning == MEANS_IDLE && log->in_trouble &&
               mark.time - log->recovered >= RELAPSE_TIME) {
        log->recovered = mark.time;
        report_health(log, arena, KIND_AGENT_RECOVERED, mark);
    } else if (meaning == MEANS_ERROR) {
        report_failure(log, arena, KIND_AGENT_ERROR, line, mark);
    } else if (meaning == MEANS_STOPPED && !log->options.life) {
        struct tf_event event = event_at(log, arena, KIND_AGENT_STOPPED, &mark);
        emit(log, &event);
    }
}

/* A line without a time is known by how far it is from the last that had one. In a stored log it
 * also takes that time, so that an old error does not pass for a new one. */
static struct log_mark mark_of(struct agent_log *log, struct arena *arena,
                               const struct agent_line *line, int64_t now)
{
    const struct agent_log_options *options = &log->options;
    const char *who = text_or(options->name, options->host);
    if (line->time) {
        log->dated = line->time;
        log->undated = 0;
        return (struct log_mark){HASH_OF(who, line->text), line->time};
    }
    const char *place = arena_printf(arena, "%" PRId64 "+%" PRId64, log->dated, ++log->undated);
    int64_t time = log->dated && !options->life ? log->dated : now;
    return (struct log_mark){HASH_OF(who, line->text, place, options->life),
                             time > log->latest ? time : log->latest};
}

static void take_line(struct agent_log *log, struct buffer *bytes, int64_t now)
{
    struct arena *arena = arena_new();
    struct agent_line line;
    if (agent_line_parse(arena, buffer_text(bytes), bytes->length, &line)) {
        log->understood++;
        enum agent_meaning meaning = agent_line_meaning(&line);
        if (meaning != MEANS_NOTHING)
            follow(log, arena, &line, meaning, mark_of(log, arena, &line, now));
    }
    arena_free(arena);
    buffer_truncate(bytes, 0);
}

/* NULs are left out: they fill the hole in a file that was truncated under its writer, and they
 * are all that sets UTF-16 apart from ASCII for a reader who starts after its mark. */
void agent_log_feed(struct agent_log *log, struct agent_stream *stream, const char *bytes,
                    size_t length, int64_t now)
{
    struct buffer text = {0};
    decoder_feed(&stream->decoder, &text, bytes, length);
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '\n')
            take_line(log, &stream->line, now);
        else if (text.data[i] && stream->line.length < AGENT_LOG_MAX_LINE)
            buffer_add_char(&stream->line, text.data[i]);
    }
    buffer_free(&text);
}

void agent_log_end_stream(struct agent_log *log, struct agent_stream *stream, int64_t now)
{
    take_line(log, &stream->line, now);
    agent_stream_free(stream);
}

void agent_stream_free(struct agent_stream *stream)
{
    buffer_free(&stream->line);
    decoder_free(&stream->decoder);
}

/* For the process's start or exit. Its time is never before the latest event's, even if the clock
 * went back. */
static struct log_mark mark_of_life(const struct agent_log *log, int64_t now)
{
    return (struct log_mark){HASH_OF(log->options.host, log->options.life),
                             now > log->latest ? now : log->latest};
}

void agent_log_presume_start(struct agent_log *log, int64_t now)
{
    if (log->latest || log->is_starting || log->job.start_is_held)
        return;
    log->is_presumed_up = true;
    struct arena *arena = arena_new();
    report_health(log, arena, KIND_AGENT_STARTED, mark_of_life(log, now));
    arena_free(arena);
}

void agent_log_exit(struct agent_log *log, bool crashed, const char *how, int64_t now)
{
    agent_log_settle(log);
    struct log_mark mark = mark_of_life(log, now);
    struct arena *arena = arena_new();
    struct tf_event event =
        event_at(log, arena, crashed ? KIND_AGENT_CRASHED : KIND_AGENT_STOPPED, &mark);
    event.message = how;
    emit(log, &event);
    arena_free(arena);
}

int64_t agent_log_lines_understood(const struct agent_log *log)
{
    return log->understood;
}

struct agent_log *agent_log_new(const struct agent_log_options *options)
{
    struct agent_log *log = xcalloc(1, sizeof *log);
    log->options = *options;
    return log;
}

void agent_log_free(struct agent_log *log)
{
    forget_job(&log->job);
    free(log->name);
    free(log->id);
    free(log->pool);
    free(log->in_trouble);
    free(log);
}
